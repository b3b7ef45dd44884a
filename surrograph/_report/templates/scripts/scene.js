// Which rows the picture colours, and in which drawing. The drawings are laid out by Python.
const LONGEST_PATH = 6;
const MOST_MEMBERS = 40;
const MOST_ENLARGEMENT = 1.25;

const ramp = d3.piecewise(d3.interpolateRgb, colours.scale);
const tint = (colour) => d3.interpolateRgb(colour, colours.paper)(0.6);
const band = (colour) => d3.interpolateRgb(colour, colours.paper)(0.35);
const pairKey = (a, b) => Math.min(a, b) * nodes.text.length + Math.max(a, b);
const nodesOf = (mark) => [...mark.nodes, ...mark.edges.flatMap(({ a, b }) => [a, b])];

// A row as the picture shows it: its colours, and the edges and nodes that it stands for.
function markOf(at) {
  const { table, columns } = now;
  const row = columns.row[at];
  const parts = table.parts?.[row] ?? {
    links: table.link ? [[table.link[row], table.oneWay[row]]] : [],
    nodes: table.node ? [table.node[row]] : [],
  };
  const most = data.picture.whole ? Infinity : MOST_MEMBERS;
  const tone = toneOf(columns, at);
  return {
    row,
    name: nameOf(table, row),
    effect: columns.coef[at],
    colour: tone === "unclear" ? colours.outline : ramp((1 + columns.coef[at] / columns.limit) / 2),
    ink: tone === "unclear" ? colours.muted : colours[tone],
    weight: columns.opposes[at] ? Math.abs(columns.coef[at]) / columns.limit : weightOf(columns, at),
    edges: parts.links.slice(0, most).map(([link, oneWay]) => ({ a: links.source[link], b: links.target[link], oneWay })),
    nodes: parts.nodes.slice(0, most),
  };
}

function marksOf({ active, listed, shown }) {
  const { table, columns } = now;
  // A whole graph has room for all the listed rows, and a part for one page of them.
  const asked = data.picture.whole && table.key !== "groups" ? [...listed, ...shown] : shown;
  // What opposes a whole graph's class has no importance, and must still be seen.
  const opponents = active.length ? [] : [...columns.opposes.keys()].filter((at) => columns.opposes[at]);
  return [...new Set([...asked, ...opponents])].map(markOf);
}

// Each of `data.picture.drawings` is one scene, at several widths from the widest down.
function drawingFor(marks, width) {
  const wantsPatches = now.table.key === "groups" && marks.some((mark) => mark.nodes.length);
  const scene = data.picture.drawings.find(([drawing]) => drawing.patches.length > 0 === wantsPatches && holds(drawing, marks));
  if (!scene) return outlineOf(marks, width);
  return scene.find((drawing) => sizeOf(drawing)[0] <= width) ?? scene.at(-1);
}

const sizeOf = ({ box: [[left, top], [right, bottom]] }) => [right - left, bottom - top];

function holds(drawing, marks) {
  const drawnNodes = new Set(drawing.nodes.map(({ node }) => node));
  const drawnPairs = new Set(drawing.curves.map(({ a, b }) => pairKey(a, b)));
  return marks.every((mark) => mark.nodes.every((node) => drawnNodes.has(node)) && mark.edges.every(({ a, b }) => drawnPairs.has(pairKey(a, b))));
}

// A large graph has too many rows to draw beforehand. The others are shown as an outline, with a
// line for each node under the one before it on the way from the target. So that no edges cross, a
// node that is reached in two ways has two lines.
function outlineOf(marks, width) {
  const top = { children: new Map() };
  const lineUnder = (parent, node) => {
    if (!parent.children.has(node)) parent.children.set(node, { node, parent, children: new Map() });
    return parent.children.get(node);
  };
  const lineOf = (node) => pathFromTarget(node).reduce(lineUnder, top);
  const targets = nodes.targets.map(lineOf);
  const betweenTargets = new Map(data.picture.asked.map((pair) => [pairKey(...pair), pair.map(lineOf)]));
  for (const mark of marks) {
    mark.nodes.forEach(lineOf);
    for (const { a, b } of mark.edges) {
      const [near, far] = [a, b].sort((p, q) => pathFromTarget(p).length - pathFromTarget(q).length || p - q);
      if (nodes.targets.includes(near) && nodes.targets.includes(far)) betweenTargets.set(pairKey(a, b), [a, b].map(lineOf));
      else lineUnder(lineOf(near), far);
    }
  }

  const below = (parent, depth) => [...parent.children.values()].flatMap((line) => [Object.assign(line, { depth }), ...below(line, depth + 1)]);
  const lines = below(top, 0);
  const indent = Math.min(96, (0.3 * width) / Math.max(1, ...lines.map(({ depth }) => depth)));
  const lineHeight = clamp(400 / lines.length, 20, 30);
  lines.forEach((line, i) => (line.at = [36 + indent * line.depth, lineHeight * i]));

  const curve = (from, control, to) => ({ a: from.node, b: to.node, points: [from.at, control, to.at] });
  const nameOn = (line) => {
    const [x, y] = line.at;
    const text = shortened(nodes.text[line.node], Math.floor((width - x - 16) / 8));
    return { node: line.node, text, at: [x + 15, y], size: 12, align: "start", is_bold: targets.includes(line), has_halo: true };
  };
  return {
    box: [[0, -18], [width, lineHeight * (lines.length - 1) + 18]],
    widestEdge: 6,
    nodes: lines.map(({ node, at: [x, y] }) => ({ node, at: [x, y], half: [5.5, 5.5], path: `M${x - 5.5},${y}a5.5,5.5 0 0 1 11,0a5.5,5.5 0 0 1 -11,0` })),
    curves: [
      ...lines.filter(({ depth }) => depth).map((line) => curve(line.parent, [line.parent.at[0], line.at[1]], line)),
      ...[...betweenTargets.values()].map(([from, to]) => curve(from, [0, (from.at[1] + to.at[1]) / 2], to)),
    ],
    names: lines.map(nameOn),
    overlay: targets.map(({ at: [x, y] }) => ({ path: `M${x - 10},${y - 10}h20v20h-20Z`, stroke: colours.ink, width: 1.6, fill: "none" })),
    smallNames: [],
    patches: [],
    legend: [],
  };
}

// Only the node itself if it is too far off, or there is no target.
function pathFromTarget(node) {
  const path = [node];
  while (nodes.next[path[0]] >= 0 && path.length <= LONGEST_PATH) path.unshift(nodes.next[path[0]]);
  return nodes.targets.includes(path[0]) ? path : [node];
}
