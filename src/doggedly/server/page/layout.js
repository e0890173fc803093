// Lays a graph out as one column of nodes. Edges that skip ahead run down lanes on the right, and
// edges that go back run up lanes on the left, so that no edge crosses a node.

function order(nodes, edges) {
  const [seen, finished] = [new Set(), []];
  function visit(node) {
    if (seen.has(node)) return;
    seen.add(node);
    // Last declared first, which keeps the author's order wherever the edges allow it.
    const targets = nodes.filter((each) => edges.some((edge) => edge.from === node && edge.to === each));
    targets.reverse().forEach(visit);
    finished.unshift(node);
  }
  visit("__start__");
  const inner = [...finished, ...nodes.filter((node) => !seen.has(node))].filter(
    (node) => node !== "__end__",
  );
  return nodes.includes("__end__") ? [...inner, "__end__"] : inner;
}

// Edges to the same node share a lane. Shorter ones lie nearer the column.
function assignLanes(edges) {
  const bundles = [...Map.groupBy(edges, (edge) => edge.to).values()].map((members) => {
    const rows = members.flatMap((edge) => [edge.from, edge.to]);
    return { members, top: Math.min(...rows), bottom: Math.max(...rows) };
  });
  const lanes = [];
  for (const bundle of bundles.sort((a, b) => a.bottom - a.top - (b.bottom - b.top))) {
    let lane = lanes.findIndex((taken) =>
      taken.every((other) => other.bottom < bundle.top || other.top > bundle.bottom),
    );
    if (lane < 0) lane = lanes.push([]) - 1;
    lanes[lane].push(bundle);
    for (const edge of bundle.members) edge.lane = lane + 1;
  }
  return lanes.length;
}

// In the result, an edge's `from` and `to` are rows.
export function layout({ nodes, edges }) {
  const rows = order(nodes, edges);
  const placed = edges.map((edge) => ({ ...edge, from: rows.indexOf(edge.from), to: rows.indexOf(edge.to) }));
  const left = assignLanes(placed.filter((edge) => edge.to < edge.from));
  const right = assignLanes(placed.filter((edge) => edge.to > edge.from + 1));
  return { rows, edges: placed, lanes: Math.max(left, right) };
}
