// The run's change, file by file.

import { get, request, runPath } from "./api.js";
import { disclosure, h, quiet } from "./dom.js";
import { plural } from "./words.js";

const SIGNS = { added: "+", removed: "−" };
const OPEN_LINES = 1500;
// These reorder text on the screen, so that code can look like other code.
const BIDI = /[\u202a-\u202e\u2066-\u2069]/g;

const visible = (text) =>
  text.replace(BIDI, (mark) => `<U+${mark.codePointAt(0).toString(16).toUpperCase()}>`);

function line({ kind, old, new: now, pieces }) {
  const code = pieces.map(([mark, text]) =>
    mark ? h("span", { class: mark }, visible(text)) : visible(text),
  );
  return h(
    "tr",
    { class: kind },
    h("td", {}, old),
    h("td", {}, now),
    h("td", {}, SIGNS[kind]),
    h("td", {}, code),
  );
}

function file({ path, added, removed, lines, left_out: leftOut }, open) {
  const counts = [
    h("span", { "data-tone": "succeeded" }, `+${added}`),
    " ",
    h("span", { "data-tone": "failed" }, `−${removed}`),
  ];
  const body = () => [
    h("table", {}, h("tbody", {}, lines.map(line))),
    leftOut > 0 && quiet(`${plural(leftOut, "more line")}. Download the patch to read them.`),
  ];
  return disclosure([h("code", {}, visible(path)), h("small", {}, counts)], body, {
    class: "card diff",
    open,
  });
}

async function download(run) {
  const href = URL.createObjectURL(await (await request(runPath(run.id, "/diff"))).blob());
  h("a", { href, download: `${run.id}.patch` }).click();
  URL.revokeObjectURL(href);
}

export async function diff(run) {
  const files = await get(runPath(run.id, "/changes"));
  if (!files.length) return null;
  let drawn = 0;
  return [
    files.map((each) => file(each, (drawn += each.lines.length) <= OPEN_LINES)),
    h("button", { onclick: () => download(run) }, "Download the patch"),
  ];
}
