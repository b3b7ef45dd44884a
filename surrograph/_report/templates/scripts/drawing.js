// The scene as SVG. All style is in attributes, so that a download looks the same.
const HIGHLIGHT = "#f5b301";
// Outlines for the types of node after the first: corners, their turn, and every other one's reach.
const SYMBOLS = [[3, 0, 1], [4, 0, 1], [3, Math.PI, 1], [10, 0, 0.55], [5, 0, 1], [8, 0, 0.5], [6, 0, 1]];

function outline({ x, y, r, half = r }, kind = 0) {
  const [left, right] = [x - half + r, x + half - r];
  if (!kind) return `M${xy([left, y - r])}H${right.toFixed(1)}a${r},${r} 0 0 1 0,${2 * r}H${left.toFixed(1)}a${r},${r} 0 0 1 0,${-2 * r}Z`;
  const [corners, turned, dent] = SYMBOLS[(kind - 1) % SYMBOLS.length];
  const corner = (_, i) => {
    const [turn, reach] = [(2 * Math.PI * i) / corners + turned, 1.3 * r * (i % 2 ? dent : 1)];
    return xy([x + reach * Math.sin(turn), y - reach * Math.cos(turn)]);
  };
  return `M${Array.from({ length: corners }, corner).join("L")}Z`;
}

// Draws into `svg` and returns what a pointer can find there, and how many names found no room.
function draw(svg, scene, layout, transform) {
  const moved = (spot) => ({ ...spot, x: transform.applyX(spot.x), y: transform.applyY(spot.y) });
  const spots = new Map([...layout.spots].map(([node, spot]) => [node, moved(spot)]));
  const bond = layout.kind === "molecule" ? layout.unit * transform.k : 0;
  if (bond) for (const spot of spots.values()) spot.r = spot.half = clamp(0.24 * bond, 7, 13);
  const edges = courses(scene.edges, spots, layout.kind, transform.k);
  const layers = Object.fromEntries(["patches", "glow", "edges", "nodes", "labels"].map((name) => [name, svg.select(`.${name}`)]));
  for (const layer of Object.values(layers)) layer.selectChildren().remove();
  const pen = {
    path: (layer, d, stroke, width, fill = "none") =>
      layers[layer].append("path").attr("d", d).attr("stroke", stroke).attr("stroke-width", width).attr("fill", fill),
    text: ({ x, y, words, bold, colour = colours.ink, size = FONT }) =>
      layers.labels.append("text").text(words).attr("x", x).attr("y", y).attr("dy", ".35em").attr("fill", colour)
        .attr("font-size", size).attr("font-weight", bold ? 700 : null),
    // Lies under a mark, unseen until its row is pointed at or picked.
    glow: (mark, d, width) => pen.path("glow", d, HIGHLIGHT, width + 9).attr("opacity", 0).attr("data-glow", mark.row),
  };
  for (const spot of spots.values()) spot.reach = spot.half + (nodes.anchors.includes(spot.node) ? 7 : 1);
  drawPatches(pen, scene, spots, edges, bond);
  drawEdges(pen, edges, spots, layout, bond);
  drawNodes(pen, scene, spots, layout, bond);
  if (bond) drawFormula(pen, (point) => transform.apply(layout.project([point[0], -point[1]])), bond);
  return { spots, edges, unnamed: drawLabels(pen, scene, spots, edges, layout) };
}

function drawPatches(pen, { patches }, spots, edges, bond) {
  const unit = bond || 50;
  for (const patch of patches.toSorted((a, b) => b.layer - a.layer)) {
    const own = patch.nodes.map((node) => spots.get(node));
    patch.reach = Math.max(0.3 * unit, own[0].r + 3) + Math.max(4, 0.12 * unit) * patch.layer;
    const inner = edges.filter(({ a, b }) => patch.nodes.includes(a) && patch.nodes.includes(b));
    const d = [...own.map(({ x, y, r, half }) => `M${xy([x - half + r, y])}h${2 * (half - r) + 0.1}`), ...inner.map(({ curve }) => pathOf(curve))].join("");
    pen.path("patches", d, HIGHLIGHT, 2 * patch.reach + 7).attr("opacity", 0).attr("data-glow", patch.row);
    pen.path("patches", d, patch.colour, 2 * patch.reach).attr("data-row", patch.row);
    pen.path("patches", d, tint(patch.colour, 0.6), 2 * patch.reach - 2.6);
    for (const spot of own) spot.reach = Math.max(spot.reach, patch.reach);
  }
}

function drawEdges(pen, edges, spots, { kind }, bond) {
  const context = edges.filter(({ mark, asked }) => !mark && !asked);
  if (!bond) pen.path("edges", context.map(({ curve }) => pathOf(curve)).join(""), colours.trivial, 1);
  for (const { curve } of edges.filter(({ asked }) => asked)) {
    pen.path("edges", pathOf(curve), colours.ink, 1.3).attr("stroke-dasharray", "4 4");
  }
  const { off } = now;
  for (const { mark, curve, oneWay, b } of edges.filter((edge) => edge.mark).sort((a, b) => a.mark.weight - b.mark.weight)) {
    const width = bond ? bond * (oneWay ? 0.06 : 0.16) * (1 + mark.weight) : 1.6 + (oneWay ? 3.2 : 4.6) * mark.weight;
    const clearance = ["row", "column"].includes(kind) ? 0 : spots.get(b).half + (nodes.anchors.includes(b) ? 7 : 2);
    // At the top of a tree the heads would pile up, so they go where each edge starts.
    const early = kind === "tree" && curve[2][1] < curve[0][1];
    const [cut, head] = oneWay ? arrow(curve, early ? distance(pointOn(curve, 0.2), curve[2]) : clearance, 6 + 1.6 * width) : [curve];
    const shaft = early ? curve : cut;
    pen.glow(mark, pathOf(curve), width);
    const line = pen.path("edges", pathOf(shaft), mark.colour, width).attr("data-row", mark.row);
    if (off.includes(mark.row)) line.attr("stroke-dasharray", `0.1 ${2 * width + 1}`);
    if (head) pen.path("edges", head, mark.colour, 0.5, mark.colour).attr("class", "arrow");
  }
}

function drawNodes(pen, scene, spots, { worded }, bond) {
  const tinted = scene.patches.length ? [] : scene.marks.toReversed();
  const markAt = new Map(tinted.flatMap((mark) => mark.nodes.map((node) => [node, mark])));
  const { off } = now;
  for (const spot of spots.values()) {
    const [mark, d] = [markAt.get(spot.node), outline(spot, nodes.kind[spot.node])];
    const plain = bond ? ["none", 0] : [colours.outline, 1, worded ? colours.paper : colours.rule];
    const paint = mark ? [mark.colour, 2, worded || bond ? tint(mark.colour, 0.55) : mark.colour] : plain;
    const shape = pen.path("nodes", d, ...paint).attr("data-node", spot.node).attr("data-row", mark?.row);
    if (mark) pen.glow(mark, d, 3);
    if (mark && off.includes(mark.row)) shape.attr("fill", colours.paper).attr("stroke-dasharray", "0.1 4");
    if (spot.node === state.node) pen.path("glow", d, HIGHLIGHT, 12).attr("opacity", 0.55);
    if (!nodes.anchors.includes(spot.node)) continue;
    const [across, down] = [spot.half + 4.5, spot.r + 4.5];
    pen.path("nodes", `M${xy([spot.x - across, spot.y - down])}h${2 * across}v${2 * down}h${-2 * across}Z`, colours.ink, 1.6);
  }
}

function drawFormula(pen, place, bond) {
  const { strokes, symbols } = data.picture;
  const size = clamp(0.3 * bond, FONT, 20);
  const written = symbols.map(([point, words]) => ({ at: place(point), words }));
  // A bond stops short of a written atom.
  const stop = (end, other) => {
    const atom = written.find(({ at }) => distance(at, end) < 0.3 * bond);
    if (!atom) return end;
    const sideways = Math.abs(end[0] - other[0]) / distance(end, other);
    const gap = size * 0.65 + sideways * Math.max(0, (widthOf(atom.words) * size) / FONT / 2 - size * 0.45);
    return mix(end, other, Math.min(0.45, gap / distance(end, other)));
  };
  const d = strokes.map((ends) => ends.map(place)).map(([p, q]) => `M${xy(stop(p, q))}L${xy(stop(q, p))}`);
  pen.path("nodes", d.join(""), colours.ink, 1.3);
  for (const { at: [x, y], words } of written) pen.text({ x, y, words, size });
}

function drawLabels(pen, scene, spots, edges, layout) {
  const halo = (text) => text.attr("stroke", colours.paper).attr("stroke-width", 3).attr("paint-order", "stroke");
  const isAnchor = ({ node }) => nodes.anchors.includes(node);
  const coloured = new Set(scene.marks.flatMap((mark) => [...mark.nodes, ...mark.edges.flatMap(({ a, b }) => [a, b])]));
  const picked = scene.marks.find(({ row }) => row === state.row);
  const first = [...nodes.anchors, ...(picked?.nodes ?? []), ...(picked?.edges.flatMap(({ a, b }) => [a, b]) ?? [])];
  const atoms = layout.kind === "molecule";
  // A group's line goes to a node that no group inside it holds, if it has one.
  const exposed = (patch) => {
    const inner = scene.patches.filter(({ layer }) => layer < patch.layer).flatMap((other) => other.nodes);
    const own = patch.nodes.filter((node) => !inner.includes(node));
    return own.length ? own : patch.nodes;
  };
  const wishes = scene.patches.toSorted((a, b) => (b === picked) - (a === picked) || b.weight - a.weight).map((patch) => ({
    words: `${fitting(patch.name, 150)} ${signed(patch.effect)}`,
    spots: exposed(patch).map((node) => spots.get(node)),
    ...{ bold: true, colour: patch.ink, reach: patch.reach, leader: true },
  }));
  const wanted = atoms && scene.patches.length ? [] : [...first, ...coloured, ...(spots.size <= 400 ? spots.keys() : [])];
  for (const spot of [...new Set(wanted)].map((node) => spots.get(node))) {
    const strong = coloured.has(spot.node) || isAnchor(spot);
    const words = atoms ? shortened(nodes.ids.node[spot.node], 12) : spot.word;
    const label = { words, bold: isAnchor(spot), colour: (strong && !atoms) || layout.worded ? colours.ink : colours.muted };
    if (layout.worded) pen.text({ ...label, ...spot }).attr("data-of", spot.node);
    else if (layout.kind !== "tree") wishes.push({ ...label, spots: [spot], leader: strong && !atoms && "if needed", strong });
    else halo(pen.text({ ...label, x: spot.x + spot.reach + 5, y: spot.y })).attr("text-anchor", "start").attr("data-of", spot.node);
  }
  const crossings = edges.filter(({ mark }) => mark || atoms).slice(0, 60).flatMap(({ curve }) => pointsAlong(curve, 10));
  const placed = placeLabels(wishes, spots, crossings, layout);
  for (const label of placed) {
    halo(pen.text(label)).attr("data-of", label.own.node).attr("data-led", label.line ? "" : null);
    if (label.line) pen.path("nodes", `M${label.line.map(xy).join("L")}`, label.colour, 0.8);
  }
  const needed = ({ strong, leader }) => strong || leader;
  return wishes.filter(needed).length - placed.filter(needed).length;
}
