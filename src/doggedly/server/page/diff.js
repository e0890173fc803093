// The run's change, file by file, with the judge's findings on its lines.

import { get, request, runPath } from "./api.js";
import { disclosure, h, quiet } from "./dom.js";
import { evidence } from "./evidence.js";
import { plural } from "./words.js";

const SIGNS = { added: "+", removed: "−" };
const OPEN_LINES = 1500;
// These reorder text on the screen, so that code can look like other code.
const BIDI = /[\u202a-\u202e\u2066-\u2069]/g;

const visible = (text) =>
  text.replace(BIDI, (mark) => `<U+${mark.codePointAt(0).toString(16).toUpperCase()}>`);

const remark = ({ tone, text }) =>
  h("tr", { class: "remark", "data-tone": tone }, h("td", { colspan: 4 }, visible(text)));

function line({ kind, old, new: now, pieces }, marks = []) {
  const code = pieces.map(([mark, text]) =>
    mark ? h("span", { class: mark }, visible(text)) : visible(text),
  );
  const untested = marks.find(({ tone }) => tone === "untested");
  const tag = untested && h("small", { title: untested.text }, "not run");
  const cells = [old, now, SIGNS[kind], [tag, code]].map((cell) => h("td", {}, cell));
  return [
    h("tr", { class: untested ? `${kind} untested` : kind }, cells),
    marks.filter((each) => each !== untested).map(remark),
  ];
}

function file({ path, added, removed, lines, left_out: leftOut }, marks, open) {
  const untested = marks.filter(({ tone }) => tone === "untested").length;
  const counts = [
    untested > 0 && h("span", { "data-tone": "waiting" }, `${plural(untested, "line")} not run · `),
    marks.length > untested &&
      h("span", { "data-tone": "waiting" }, `${plural(marks.length - untested, "finding")} · `),
    h("span", { "data-tone": "succeeded" }, `+${added}`),
    " ",
    h("span", { "data-tone": "failed" }, `−${removed}`),
  ];
  const byLine = Map.groupBy(marks, (mark) => mark.line);
  const drawn = new Set(lines.map((each) => each.new));
  const elsewhere = marks.filter((mark) => !drawn.has(mark.line));
  const body = () => [
    h(
      "table",
      {},
      h(
        "tbody",
        {},
        elsewhere.map((mark) =>
          remark({ ...mark, text: mark.line ? `Line ${mark.line}: ${mark.text}` : mark.text }),
        ),
        lines.map((each) => line(each, byLine.get(each.new))),
      ),
    ),
    leftOut > 0 && quiet(`${plural(leftOut, "more line")}. Download the patch to read them.`),
  ];
  return disclosure([h("code", {}, visible(path)), h("small", {}, counts)], body, {
    class: "card diff",
    open,
  });
}

const of = (task) => (task ? `?task=${encodeURIComponent(task.id)}` : "");

async function download(run, task) {
  const href = URL.createObjectURL(await (await request(runPath(run.id, `/diff${of(task)}`))).blob());
  h("a", { href, download: `${run.id}${task ? `-${task.id}` : ""}.patch` }).click();
  URL.revokeObjectURL(href);
}

export async function diff(run, task) {
  const files = await get(runPath(run.id, `/changes${of(task)}`));
  if (!files.length) return null;
  const marks = evidence(task ? {} : run.output); // the judge saw only what was accepted
  let drawn = 0;
  return [
    files.map((each) => file(each, marks.get(each.path) ?? [], (drawn += each.lines.length) <= OPEN_LINES)),
    h("button", { onclick: () => download(run, task) }, task ? "Download the attempt" : "Download the patch"),
  ];
}
