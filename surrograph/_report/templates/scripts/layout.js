// Where the scene's nodes go, in pixels. Text keeps one legible size at any width and zoom.
const FONT = 12;
const FAMILY = getComputedStyle(document.body).fontFamily;
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(words, bold) {
  ruler.font = `${bold ? "bold " : ""}${FONT}px ${FAMILY}`;
  return ruler.measureText(words).width;
}

// Names that start alike often differ at the end, in an id.
function fitting(words, room) {
  const letters = [...words];
  const tail = words.match(/ \S{1,9}$/)?.[0] ?? letters.slice(-4).join("");
  for (let n = Math.min(letters.length - tail.length, room / 4); n > 1 && widthOf(words, true) > room; n--) {
    words = `${letters.slice(0, n - 1).join("").trimEnd()}\u2026${tail}`;
  }
  return words;
}

// Gives `spots` by node, the `height`, and the `kind`: "molecule", "row", "column", "tree" or "free".
function layOut(scene, width) {
  const { style, xy, whole } = data.picture;
  const n = scene.members.length;
  const short = !nodes.kinds.length && n <= 70 && scene.members.every((node) => widthOf(nodes.word[node]) <= 38);
  const worded = style === "sentence" || (short && style !== "molecule");
  const spots = new Map(
    scene.members.map((node) => {
      const word = fitting(nodes.word[node], 170);
      const r = worded ? 11 : n <= 70 ? 5.5 : n <= 400 ? 3 : 1.5;
      return [node, { node, word, r, half: worded ? Math.max(r, widthOf(word) / 2 + 5) : r }];
    }),
  );
  const sparse = new Set(scene.edges.map(({ a, b }) => pairKey(a, b))).size < 1.5 * n;
  const treelike = !whole || (nodes.anchors.length && sparse && n <= 32);
  if (style === "sentence") return { spots, worded, ...inReadingOrder(scene, spots, width) };
  if (style === "network" && !worded && treelike && n <= 90) return { spots, worded, ...asTree(scene, spots, width) };
  if (xy) for (const spot of spots.values()) [spot.x, spot.y] = [xy[spot.node][0], -xy[spot.node][1]];
  else bySprings(scene, spots);
  const frame = fitInto(spots, width, scene.patches.length ? 64 : worded || style === "molecule" ? 24 : 44);
  if (style === "network") {
    const apart = d3.forceCollide(({ half, node }) => half + (nodes.anchors.includes(node) ? 11 : n <= 45 ? 7 : 3));
    d3.forceSimulation([...spots.values()]).force("apart", apart).stop().tick(30);
    for (const spot of spots.values()) {
      [spot.x, spot.y] = [clamp(spot.x, spot.half + 6, width - spot.half - 6), clamp(spot.y, 17, frame.height - 17)];
    }
  }
  return { spots, worded, kind: style === "molecule" ? style : "free", ...frame };
}

function bySprings(scene, spots) {
  const springs = scene.edges.map(({ a, b }) => ({ source: spots.get(a), target: spots.get(b) }));
  d3.forceSimulation([...spots.values()])
    .force("springs", d3.forceLink(springs).distance(50))
    .force("repulsion", d3.forceManyBody().strength(-260))
    .force("x", d3.forceX().strength(0.07))
    .force("y", d3.forceY().strength(0.07))
    .alphaDecay(0.04)
    .stop()
    .tick(130);
}

// Scales the spots to the frame. `project` does the same for any other point of a given layout.
function fitInto(spots, width, margin) {
  const { style, xy, strokes } = data.picture;
  const points = [...[...spots.values()].map(({ x, y }) => [x, y]), ...strokes.flat().map(([x, y]) => [x, -y])];
  const ranges = [0, 1].map((axis) => [Math.min, Math.max].map((end) => (points.length ? end(...points.map((p) => p[axis])) : 0)));
  // On a phone the long way goes down, unless the positions are the caller's.
  const sizes = ranges.map(([low, high]) => high - low || 1e-9);
  const turned = style !== "given" && width < 420 && sizes[0] > 1.2 * sizes[1] && spots.size > 8;
  const [across, down] = turned ? [1, 0] : [0, 1];
  const most = { molecule: 56, network: xy ? 110 : 2.2 }[style] ?? Infinity;
  const room = [(width - 2 * margin) / sizes[across], (470 - 2 * margin) / sizes[down]];
  const unit = Math.min(most, ...room);
  const scales = room.map((own) => Math.min(own, most, style === "network" ? 1.8 * unit : unit));
  const height = Math.max(220, Math.round(sizes[down] * scales[1] + 2 * margin));
  const project = (point) =>
    [across, down].map((axis, i) => [width, height][i] / 2 + (point[axis] - (ranges[axis][0] + ranges[axis][1]) / 2) * scales[i]);
  for (const spot of spots.values()) [spot.x, spot.y] = project([spot.x, spot.y]);
  return { height, project, unit };
}

// A line for each node, under the one that joins it to the target, so that long names all fit.
function asTree(scene, spots, width) {
  const near = new Map(scene.members.map((node) => [node, []]));
  for (const { a, b } of scene.edges) near.get(a).push(b), near.get(b).push(a);
  const roots = [];
  const grow = (starts) => {
    const queue = starts.map((node) => Object.assign(spots.get(node), { depth: 0, children: [] }));
    roots.push(...queue);
    for (const spot of queue) {
      for (const child of near.get(spot.node).map((node) => spots.get(node))) {
        if (child.children) continue;
        spot.children.push(Object.assign(child, { depth: spot.depth + 1, parent: spot.node, children: [] }));
        queue.push(child);
      }
    }
  };
  grow([...new Set(nodes.anchors)]);
  for (const node of scene.members) if (!spots.get(node).children) grow([node]);

  const deepest = Math.max(1, ...[...spots.values()].map(({ depth }) => depth));
  const [indent, step] = [Math.min(96, (0.36 * width) / deepest), clamp(420 / spots.size, 21, 34)];
  let y = 20 - step;
  const place = (spot) => {
    [spot.x, spot.y] = [20 + indent * spot.depth, (y += step)];
    spot.word = fitting((nodes.kinds.length ? nodes.text : nodes.word)[spot.node], width - spot.x - 22);
    spot.children.forEach(place);
  };
  roots.forEach(place);
  return { kind: "tree", height: Math.max(120, Math.round(y + 20)) };
}

const archHeight = (a, b) => 14 + 13 * Math.abs(a - b) ** 0.65;

// Along a line if the words fit, and else downwards.
function inReadingOrder(scene, spots, width) {
  const words = [...spots.values()].sort((a, b) => a.node - b.node);
  const arch = Math.max(0, ...scene.edges.map(({ a, b }) => archHeight(a, b))) + 16;
  const length = words.reduce((sum, { half }) => sum + 2 * half + 6, 0);
  const kind = length <= width ? "row" : "column";
  const gap = Math.min(26, (width - length) / words.length);
  let along = kind === "row" ? (width - length - gap * words.length) / 2 : 6;
  for (const spot of words) {
    const taken = kind === "row" ? 2 * spot.half + 6 + gap : 28;
    [spot.x, spot.y] = kind === "row" ? [along + taken / 2, arch] : [(width + arch) / 2 - 40 + spot.half, along + taken / 2];
    along += taken;
  }
  return { kind, height: Math.round(kind === "row" ? arch + 30 : along + 6) };
}
