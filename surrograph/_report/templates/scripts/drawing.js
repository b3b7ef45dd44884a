// A drawing in the colours of some marks. All style is in attributes, so that a download looks the same.
const HIGHLIGHT = "#f5b301";

// A curve is quadratic: its start, its control point and its end.
const distance = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);
const mix = (p, q, share) => [p[0] + (q[0] - p[0]) * share, p[1] + (q[1] - p[1]) * share];
const pointOn = ([start, control, end], share) => mix(mix(start, control, share), mix(control, end, share), share);
const pathOf = ([start, control, end]) => `M${start}Q${control} ${end}`;

function bowed([start, control, end], by) {
  const shift = (2 * by) / (distance(start, end) || 1);
  return [start, [control[0] + shift * (end[1] - start[1]), control[1] - shift * (end[0] - start[0])], end];
}

// A little past the middle, since heads at a hub would pile up.
function arrowhead(curve, size) {
  const [behind, centre, ahead] = [0.59, 0.6, 0.61].map((share) => pointOn(curve, share));
  const [dx, dy] = [0, 1].map((axis) => ((ahead[axis] - behind[axis]) * size) / 2 / (distance(ahead, behind) || 1));
  const [x, y] = centre;
  return `M${x + dx},${y + dy}L${x - dx + dy},${y - dy - dx}L${x - dx - dy},${y - dy + dx}Z`;
}

// Each of the drawing's curves, once for every mark on it, side by side; or else once in grey.
function edgesOf(drawing, marks) {
  const marked = marks.flatMap((mark) => mark.edges.map((edge) => ({ ...edge, mark })));
  for (const [a, b] of data.picture.asked) marked.push({ a, b, isAsked: true });
  const byPair = Map.groupBy(marked, ({ a, b }) => pairKey(a, b));
  return drawing.curves.flatMap(({ a, b, points }) => {
    const lanes = byPair.get(pairKey(a, b)) ?? [{ a, b }];
    const spacing = data.picture.lane * Math.min(1, 3 / lanes.length);
    return lanes.map((edge, lane) => {
      const curve = bowed(points, spacing * (lane - (lanes.length - 1) / 2));
      return { ...edge, curve: edge.a === a ? curve : curve.reverse() };
    });
  });
}

function addPath(layer, path, stroke, width, fill = "none") {
  return svg.select(`.${layer}`).append("path").attr("d", path).attr("stroke", stroke).attr("stroke-width", width).attr("fill", fill);
}

// It lies under a mark, unseen until its row is pointed at or picked.
function addGlow(layer, mark, path, width) {
  addPath(layer, path, HIGHLIGHT, width + 8).attr("opacity", 0).attr("data-glow", mark.row);
}

function addLabel(layer, { at: [x, y], text, size, align, tilt, leader, is_bold, has_halo }, colour) {
  if (leader) addPath(layer, leader, colour, size / 15);
  const label = svg.select(`.${layer}`).append("text").text(text).attr("x", x).attr("y", y).attr("dy", ".35em");
  label.attr("fill", colour).attr("font-size", size).attr("text-anchor", align).attr("data-led", leader ? "" : null);
  if (is_bold) label.attr("font-weight", 700);
  if (tilt) label.attr("transform", `rotate(${-tilt} ${x} ${y})`);
  if (has_halo) label.attr("stroke", colours.paper).attr("stroke-width", size / 4).attr("paint-order", "stroke");
  return label;
}

function paint({ drawing, marks, edges }) {
  svg.selectAll(".zoomed-part > g > *").remove();
  const shaded = paintPatches(drawing, marks);
  paintEdges(drawing, edges);
  paintNodes(drawing, marks.filter((mark) => !shaded.has(mark)));
  for (const { path, stroke, width, fill } of drawing.overlay) addPath("nodes", path, stroke, width, fill);
  const needed = new Set([...nodes.targets, ...marks.flatMap(nodesOf)]);
  const inkFor = (node) => (drawing.hasTextInside || needed.has(node) ? colours.ink : colours.muted);
  for (const name of drawing.names) addLabel("labels", name, inkFor(name.node)).attr("data-of", name.node);
  for (const name of drawing.smallNames) addLabel("small-labels", name, inkFor(name.node));
  for (const label of drawing.legend) addLabel("labels", label, colours.muted);
}

// The widest first, so that all stay in sight. Returns the marks that got one.
function paintPatches(drawing, marks) {
  const shaded = new Set();
  for (const { row, path, radius, name } of drawing.patches.toSorted((a, b) => b.radius - a.radius)) {
    const mark = marks.find((mark) => mark.row === row);
    if (!mark) continue;
    shaded.add(mark);
    addGlow("patches", mark, path, 2 * radius);
    addPath("patches", path, mark.colour, 2 * radius).attr("data-row", row);
    addPath("patches", path, tint(mark.colour), 2 * radius - 2.6);
    addLabel("labels", { ...name, text: `${name.text} ${signed(mark.effect)}` }, mark.ink);
  }
  return shaded;
}

function paintEdges({ isMolecule, widestEdge }, edges) {
  const grey = edges.filter(({ mark, isAsked }) => !mark && !isAsked);
  // A molecule's formula has its bonds already.
  if (!isMolecule) addPath("edges", grey.map(({ curve }) => pathOf(curve)).join(""), colours.trivial, 1);
  for (const { curve } of edges.filter(({ isAsked }) => isAsked)) {
    addPath("edges", pathOf(curve), colours.ink, 1.3).attr("stroke-dasharray", "4 4");
  }
  const thinnest = isMolecule ? widestEdge / 2 : 1.5;
  for (const { mark, curve, oneWay } of edges.filter(({ mark }) => mark).sort((a, b) => a.mark.weight - b.mark.weight)) {
    const width = (thinnest + (widestEdge - thinnest) * mark.weight) * (oneWay && isMolecule ? 0.35 : 1);
    addGlow("glow", mark, pathOf(curve), width);
    addPath("edges", pathOf(curve), isMolecule ? band(mark.colour) : mark.colour, width).attr("data-row", mark.row);
    if (oneWay) addPath("edges", arrowhead(curve, 5 + 1.6 * width), mark.colour, 0.5, mark.colour).attr("class", "arrow");
  }
}

function paintNodes({ nodes: drawnNodes, isMolecule, hasTextInside }, marks) {
  const markAt = new Map(marks.toReversed().flatMap((mark) => mark.nodes.map((node) => [node, mark])));
  for (const { node, path } of drawnNodes) {
    const mark = markAt.get(node);
    let style = [colours.outline, 1, hasTextInside ? colours.paper : colours.rule];
    if (isMolecule) style = ["none", 0];
    if (mark) style = [mark.colour, 2, hasTextInside ? tint(mark.colour) : mark.colour];
    // A rim would run through an atom's letters.
    if (mark && isMolecule) style[0] = style[2];
    addPath("nodes", path, ...style).attr("data-node", node).attr("data-row", mark?.row);
    if (mark) addGlow("glow", mark, path, 4);
    if (node === state.node) addPath("glow", path, HIGHLIGHT, 12).attr("opacity", 0.55);
  }
}
