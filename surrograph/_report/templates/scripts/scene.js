// What the picture shows: the table's rows in colour, and in grey what joins them to the target.
const LONGEST_PATH = 6;
const MOST_MEMBERS = 40;
const MOST_CONTEXT = 80;

const ramp = d3.piecewise(d3.interpolateRgb, colours.scale);
const tint = (colour, share) => d3.interpolateRgb(colour, colours.paper)(share);
const pairKey = (a, b) => Math.min(a, b) * nodes.text.length + Math.max(a, b);

function markOf(at) {
  const { table, columns } = now;
  const row = columns.row[at];
  const parts = table.parts?.[row] ?? {
    links: table.link ? [[table.link[row], table.oneWay[row]]] : [],
    nodes: table.node ? [table.node[row]] : [],
  };
  const most = data.picture.whole ? Infinity : MOST_MEMBERS;
  const clear = isClear(columns, at);
  return {
    row,
    name: nameOf(table, row),
    effect: columns.coef[at],
    colour: clear ? ramp((1 + columns.coef[at] / columns.limit) / 2) : colours.outline,
    ink: !clear ? colours.muted : columns.coef[at] > 0 ? colours.supports : colours.opposes,
    weight: columns.opposes[at] ? Math.abs(columns.coef[at]) / columns.limit : weightOf(columns, at),
    edges: parts.links.slice(0, most).map(([link, oneWay]) => ({ a: links.source[link], b: links.target[link], oneWay })),
    nodes: parts.nodes.slice(0, most),
  };
}

function sceneOf({ active, listed, shown }) {
  const { whole, dashed } = data.picture;
  // A whole graph has room for all the listed rows, and a part for one page of them.
  const asked = whole && now.table.key !== "groups" ? [...listed, ...shown] : shown;
  // What opposes a whole graph's class has no importance, and must still be seen.
  const opponents = active.length ? [] : [...now.columns.opposes.keys()].filter((at) => now.columns.opposes[at]);
  const marks = [...new Set([...asked, ...opponents])].map(markOf);
  const edges = marks.flatMap((mark) => mark.edges.map((edge) => ({ ...edge, mark })));
  const members = new Set(whole ? nodes.text.keys() : nodes.anchors);
  for (const node of [...edges.flatMap(({ a, b }) => [a, b]), ...marks.flatMap((mark) => mark.nodes)]) members.add(node);

  const taken = new Set(edges.map(({ a, b }) => pairKey(a, b)));
  const join = (a, b) => {
    if (a === b || taken.has(pairKey(a, b))) return;
    taken.add(pairKey(a, b));
    members.add(a).add(b);
    edges.push({ a, b });
  };
  if (whole || !nodes.anchors.length) {
    const most = whole ? Infinity : edges.length + MOST_CONTEXT;
    links.source.forEach((a, link) => edges.length < most && members.has(a) && members.has(links.target[link]) && join(a, links.target[link]));
  } else {
    for (const start of [...members]) {
      const path = [start];
      while (nodes.parent[path.at(-1)] >= 0 && path.length <= LONGEST_PATH) path.push(nodes.parent[path.at(-1)]);
      if (nodes.anchors.includes(path.at(-1))) path.slice(1).forEach((node, i) => join(path[i], node));
    }
  }
  if (dashed) edges.push({ a: nodes.anchors[0], b: nodes.anchors[1], asked: true });
  const patches = now.table.key === "groups" ? layered(marks.filter((mark) => mark.nodes.length)) : [];
  return { marks, edges, patches, members: [...members] };
}

// A group reaches further out than the smaller ones that it overlaps, so that all stay in sight.
function layered(groups) {
  const done = [];
  for (const group of groups.toSorted((a, b) => a.nodes.length - b.nodes.length)) {
    const under = done.filter((other) => other.nodes.some((node) => group.nodes.includes(node)));
    done.push(Object.assign(group, { layer: 1 + Math.max(-1, ...under.map(({ layer }) => layer)) }));
  }
  return done;
}
