// Lays a graph out as one column, in the order in which its author added the nodes. Edges that skip
// ahead run down lanes on the right, and those that go back run up on the left: none crosses a node.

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
export function layout({ nodes: rows, edges }) {
  const placed = edges.map((edge) => ({ ...edge, from: rows.indexOf(edge.from), to: rows.indexOf(edge.to) }));
  const left = assignLanes(placed.filter((edge) => edge.to < edge.from));
  const right = assignLanes(placed.filter((edge) => edge.to > edge.from + 1));
  return { rows, edges: placed, lanes: Math.max(left, right) };
}
