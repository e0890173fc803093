// The agent's graph as SVG, with the live node marked.

import { fill, h, quiet, svg } from "./dom.js";
import { layout } from "./layout.js";
import { place } from "./words.js";

const [WIDTH, HEIGHT, PITCH, LANE, BEND] = [124, 26, 44, 12, 6];
const TERMINALS = { __start__: "start", __end__: "end" };

const middle = (row) => row * PITCH + HEIGHT / 2;

function edgeShape({ from, to, lane, conditional }) {
  let line = `M0 ${middle(from) + HEIGHT / 2}V${middle(to) - HEIGHT / 2 - 4}`;
  let head = `M0 ${middle(to) - HEIGHT / 2}l-3.5 -6h7z`;
  if (lane) {
    // 1 is rightwards and down, -1 leftwards and up.
    const way = to > from ? 1 : -1;
    const [side, out] = [(way * WIDTH) / 2, way * (WIDTH / 2 + 6 + lane * LANE)];
    const [leave, arrive, bend] = [middle(from) + way * 5, middle(to) - way * 5, way * BEND];
    line = `M${side} ${leave}H${out - bend}q${bend} 0 ${bend} ${bend}V${arrive - bend}q0 ${bend} ${-bend} ${bend}H${side + way * 4}`;
    head = `M${side} ${arrive}l${way * 6} -3.5v7z`;
  }
  return svg(
    "g",
    { class: conditional ? "edge conditional" : "edge" },
    svg("path", { d: line }),
    svg("path", { class: "head", d: head }),
  );
}

function nodeShape(name, row, live, repeats) {
  const text = TERMINALS[name] ?? (name.length > 16 ? `${name.slice(0, 15)}…` : name);
  return svg(
    "g",
    { class: name in TERMINALS ? "node terminal" : "node", "aria-current": live && "step" },
    svg("title", {}, name),
    svg("rect", {
      x: -WIDTH / 2,
      y: row * PITCH,
      width: WIDTH,
      height: HEIGHT,
      rx: name in TERMINALS ? HEIGHT / 2 : 6,
    }),
    svg("text", { y: middle(row) }, text, repeats && " ↻"),
  );
}

function drawing(graph, live) {
  const { rows, edges, lanes } = layout(graph);
  const [half, height] = [WIDTH / 2 + 8 + lanes * LANE, middle(rows.length - 1) + HEIGHT / 2 + 4];
  const label = `The nodes ${rows.map((name) => TERMINALS[name] ?? name).join(", ")}`;
  return svg(
    "svg",
    { viewBox: `${-half} -2 ${2 * half} ${height}`, width: 2 * half, role: "img", "aria-label": label },
    edges.filter((edge) => edge.from !== edge.to).map(edgeShape),
    rows.map((name, row) =>
      nodeShape(
        name,
        row,
        live.includes(name),
        edges.some((edge) => edge.from === row && edge.to === row),
      ),
    ),
  );
}

// The whole graph, then each subgraph that the run is inside.
function drawings(graphs, { path, nodes }, status) {
  const around = graphs.filter((graph) => graph.path.every((name, depth) => name === path[depth]));
  return around.map((graph) => {
    const depth = graph.path.length;
    const done = !nodes.length && (depth > 0 || ["succeeded", "failed"].includes(status));
    const live = depth < path.length ? [path[depth]] : done ? ["__end__"] : nodes;
    return [depth > 0 && h("h3", {}, `Inside ${graph.path.at(-1)}`), drawing(graph, live)];
  });
}

export function graphView(graphs) {
  const element = h("section", { class: "card padded graph", "aria-label": "Graph" });
  let shown = "";
  function show(position, status) {
    const now = JSON.stringify([position, status]);
    if (now === shown) return;
    shown = now;
    element.dataset.tone = status;
    const at = place(position) && quiet(`At ${place(position).replace("__start__", "start")}`);
    const drawn = graphs
      ? drawings(graphs, position, status)
      : quiet("This server does not offer the run's agent, so it cannot draw it.");
    fill(element, h("h2", {}, "Graph"), at, drawn);
  }
  return { element, show };
}
