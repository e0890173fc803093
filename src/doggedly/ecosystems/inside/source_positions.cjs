// Where the asked statements are in a script that V8 ran, which may be wrapped, transformed or bundled.
"use strict";
const { readFileSync } = require("fs");
const { SourceMap } = require("module");
const path = require("path");
const { fileURLToPath } = require("url");
const { here, job, root } = require("./job.cjs");

// What Jest and Vitest put before the first line, after its source map was made.
const WRAPPER = /^(?:\(\{"Object\.<anonymous>":function\([^)]*\)\{|['"]use strict['"];async \([^)]*\)=>\{\{)/;
const LINK = /\/\/[#@] sourceMappingURL=(\S+)/g;

const pathOf = (url) => (url.startsWith("file://") ? fileURLToPath(url) : url.replace(/\?.*/, ""));
const isOwn = (file) => path.isAbsolute(file) && !file.includes("/node_modules/") && !file.startsWith(here);
const plain = (text) => text.replace(/^\ufeff/, "");
const read = (file) => plain(readFileSync(path.resolve(root, file), "utf8"));
const lineStarts = (text) => [0, ...Array.from(text.matchAll(/\r\n|[\n\r\u2028\u2029]/g), (end) => end.index + end[0].length)];
const before = (a, b) => a[0] - b[0] || a[1] - b[1];

// Gives, for each asked file in the script, the offsets in `text` that answer for each of its lines.
function locate(script, text) {
  const file = path.relative(root, script);
  const direct = file in job.cover && untransformed(file, text);
  if (direct) return { files: [{ file, offsets: direct }] };
  const map = sourceMap(script, text);
  const files = map ? mapped(script, text, map) : [];
  const lost = file in job.cover ? !files.some((each) => each.file === file) : !map;
  // A query marks a part that Vite has made of a file, such as a component's styles.
  return { files, unmapped: lost && !file.includes("?") && file };
}

function untransformed(file, text) {
  const source = read(file);
  const skipped = source.match(/^(#!.*)?/)[0].length;
  const shift = text.indexOf(source.slice(skipped));
  if (shift < 0) return undefined;
  const starts = [0, ...Array.from(source.matchAll(/\n/g), (end) => end.index + 1)];
  const offset = ([line, column]) => shift - skipped + starts[line - 1] + column;
  return new Map(Object.entries(job.cover[file]).map(([line, [start]]) => [line, [offset(start)]]));
}

function sourceMap(script, text) {
  const link = [...text.matchAll(LINK)].pop()?.[1];
  try {
    if (link.startsWith("data:")) {
      return { ...JSON.parse(Buffer.from(link.slice(link.indexOf(",") + 1), "base64")), folder: path.dirname(script) };
    }
    const file = path.resolve(path.dirname(script), decodeURIComponent(link));
    return { ...JSON.parse(readFileSync(file, "utf8")), folder: path.dirname(file) };
  } catch {
    return undefined;
  }
}

// The asked file that a map's source stands for. A map to an intermediate text would give wrong places.
function askedFile(script, map, index) {
  const source = pathOf(map.sources[index] ?? "");
  const content = map.sourcesContent?.[index];
  const named = [path.resolve(map.folder, map.sourceRoot ?? "", source), ...(map.sources.length === 1 ? [script] : [])];
  const known = named.map((each) => path.relative(root, each)).find((each) => each in job.cover);
  const isSame = (file) => plain(content).replace(LINK, "").trim() === read(file).replace(LINK, "").trim();
  if (known) return typeof content !== "string" || isSame(known) ? known : undefined;
  // Bundlers make up their own addresses.
  const alike = Object.keys(job.cover).filter((file) => /^\w+:/.test(source) && source.endsWith(path.basename(file)));
  return content && alike.find(isSame);
}

function mapped(script, text, map) {
  const files = (map.sources ?? []).map((_, index) => askedFile(script, map, index));
  if (!files.some(Boolean)) return [];
  const finder = new SourceMap({ ...map, sources: files.map((_, index) => String(index)), sourceRoot: "" });
  const points = files.map(() => []);
  const starts = lineStarts(text);
  starts[0] = text.match(WRAPPER)?.[0].length ?? 0;
  starts.forEach((start, line) => {
    const code = text.slice(start, starts[line + 1]);
    let previous;
    for (const token of code.startsWith("//") ? [] : code.matchAll(/[\w$]+|\S/g)) {
      const entry = finder.findEntry(line, token.index);
      if (entry.generatedLine !== line || entry.generatedColumn === previous || !files[entry.originalSource]) continue;
      previous = entry.generatedColumn;
      points[entry.originalSource].push([entry.originalLine + 1, entry.originalColumn, start + token.index]);
    }
  });
  return files.flatMap((file, index) => (file ? [{ file, offsets: firstPoints(file, points[index].sort(before)) }] : []));
}

// A statement is known by the first of its places that the map has. A type has none.
function firstPoints(file, points) {
  const offsets = new Map();
  for (const [line, [start, end]] of Object.entries(job.cover[file])) {
    const first = points.find((point) => before(point, start) >= 0);
    if (!first || before(first, end) >= 0) continue;
    offsets.set(line, points.filter((point) => before(point, first) === 0).map((point) => point[2]));
  }
  return offsets;
}

module.exports = { isOwn, locate, pathOf };
