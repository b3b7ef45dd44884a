// The picture's frame: zooming, panning, and finding what is under the pointer.
const svg = d3.select("#drawing");
const picture = { key: null };

const zoom = d3
  .zoom()
  .scaleExtent([1, 40])
  .clickDistance(4)
  .extent(() => [[0, 0], [picture.layout.width, picture.layout.height]])
  .wheelDelta((event) => -clamp(event.deltaY * (event.deltaMode ? 0.1 : 0.01), -0.5, 0.5))
  // The wheel alone, or one finger on a picture that is not zoomed, scrolls the page as usual.
  .filter((event) => {
    if (event.type === "wheel") return event.ctrlKey || event.metaKey;
    return event.touches ? event.touches.length > 1 || d3.zoomTransform(svg.node()).k > 1 : !event.button;
  })
  .on("zoom", ({ transform }) => paint(transform))
  .on("end", ({ transform: { k, x, y } }) => {
    const { width, height } = picture.layout;
    state.zoom = k === 1 ? "" : [k, -x / width, -y / height].map((value) => +value.toFixed(3)).join("_");
    writeUrl();
  });

function showPicture(list) {
  const { table, columns, variant } = now;
  $("figure-pane").hidden = !data.picture || table.key === "features";
  if ($("figure-pane").hidden) return;
  const scene = (picture.scene = sceneOf(list));
  const width = Math.floor($("frame").clientWidth) || 500;
  const { whole, style } = data.picture;
  const key = `${width} ${scene.patches.length > 0} ${whole || scene.edges.map(({ a, b }) => pairKey(a, b)) + scene.members}`;
  if (key !== picture.key) {
    // Other rows have other places, so that a close-up of the old ones would show nothing.
    if (picture.key && !whole && picture.layout.width === width) state.zoom = "";
    Object.assign(picture, { key, layout: { ...layOut(scene, width), width } });
  }
  const { height } = picture.layout;
  svg.attr("viewBox", `0 0 ${width} ${height}`).attr("width", width).attr("height", height);
  svg.attr("aria-label", `The graph, with ${counted(scene.marks.length, table.noun)} of the table in colour`);

  $("scale-low").textContent = `opposes ${signed(-columns.limit)}`;
  $("scale-high").textContent = `${signed(columns.limit)} supports`;
  const part = whole ? "" : `Drawn: the rows in view${nodes.anchors.length ? ", and short paths to the target" : ""}.`;
  const widths = scene.edges.some(({ mark }) => mark) ? "Width: importance." : "";
  picture.caption = [`Colour: effect on the ${variant.quantity}.`, widths, part, data.picture.caption].filter(Boolean).join(" ");
  const [k, x, y] = state.zoom.split("_").map(Number);
  const kept = k > 1 && k <= 40 && Number.isFinite(x + y);
  const transform = kept ? d3.zoomIdentity.translate(-clamp(x, 0, k - 1) * width, -clamp(y, 0, k - 1) * height).scale(k) : d3.zoomIdentity;
  $("panes").classList.toggle("tall", height > innerHeight - 120 || style === "sentence");
  svg.call(zoom.translateExtent([[0, 0], [width, height]]).transform, transform);
}

function paint(transform) {
  picture.drawn = draw(svg, picture.scene, picture.layout, transform);
  svg.classed("zoomed", transform.k > 1);
  $("caption").textContent = picture.caption + (picture.drawn.unnamed && transform.k === 1 ? " Zoom in for more names." : "");
  highlight(-1);
}

// The picked row stays lit, in the picture and the table, and the `pointed` one for now.
function highlight(pointed) {
  for (const glow of every("[data-glow]")) {
    const row = Number(glow.dataset.glow);
    glow.setAttribute("opacity", row === state.row ? 0.6 : row === pointed ? 0.35 : 0);
  }
  for (const line of $("rows").rows) line.classList.toggle("pointed", Number(line.dataset.row) === pointed);
}

// The node or else the edge at a pointer, with the row of the table in view that it belongs to.
function pointedAt(event) {
  const point = d3.pointer(event, svg.node());
  const nearest = (items, gapTo, most) =>
    items.reduce((best, item) => (gapTo(item) < best.gap ? { item, gap: gapTo(item) } : best), { gap: most }).item;
  const { marks, patches } = picture.scene;
  const toNode = ({ x, y, r, half }) => distance(point, [clamp(point[0], x - half + r, x + half - r), y]) - r;
  const spot = nearest([...picture.drawn.spots.values()], toNode, patches.length ? 12 : 3);
  if (spot) return { node: spot.node, mark: (patches.length ? patches : marks).find((mark) => mark.nodes.includes(spot.node)) };
  const toEdge = ({ curve, mark, asked }) =>
    asked ? Infinity : Math.min(...pointsAlong(curve, 4).map((on) => distance(on, point))) - (mark ? 1 : 0);
  const edge = nearest(picture.drawn.edges, toEdge, 9);
  return { edge, mark: edge?.mark ?? patches.find((patch) => patch.nodes.includes(edge?.a) && patch.nodes.includes(edge?.b)) };
}

function clickPicture(event) {
  const { node, edge, mark } = pointedAt(event);
  const { table } = now;
  if (mark) return pick(mark.row === state.row ? -1 : mark.row);
  if (node !== undefined) {
    const row = table.node?.indexOf(node) ?? -1;
    return row >= 0 ? pick(row) : update({ node: node === state.node ? -1 : node });
  }
  // A grey edge is a row too, of this table or of the edges'.
  const own = edge && [table, ...data.tables].find(({ link }) => link);
  const row = own?.link.findIndex((link) => pairKey(links.source[link], links.target[link]) === pairKey(edge.a, edge.b)) ?? -1;
  if (row >= 0 && own !== table) update({ table: own.key });
  pick(row);
}

function pressInPicture(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = 60 / d3.zoomTransform(svg.node()).k;
  const rows = picture.scene.marks.map(({ row }) => row);
  const action = {
    "+": () => zoomBy(1.6),
    "=": () => zoomBy(1.6),
    "-": () => zoomBy(1 / 1.6),
    0: () => zoomBy(0),
    Enter: () => pick(rows[rows.indexOf(state.row) + (event.shiftKey ? -1 : 1)] ?? -1),
    Escape: () => pick(-1),
    ...(svg.classed("zoomed") && {
      ArrowLeft: () => svg.call(zoom.translateBy, step, 0),
      ArrowRight: () => svg.call(zoom.translateBy, -step, 0),
      ArrowUp: () => svg.call(zoom.translateBy, 0, step),
      ArrowDown: () => svg.call(zoom.translateBy, 0, -step),
    }),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

// Towards the picked row, if there is one.
function zoomBy(factor) {
  const { edges, spots } = picture.drawn;
  const edge = edges.find(({ mark }) => mark?.row === state.row);
  const spot = spots.get(picture.scene.marks.find(({ row }) => row === state.row)?.nodes[0]);
  svg.call(zoom.scaleBy, factor, edge ? pointOn(edge.curve, 0.5) : spot && [spot.x, spot.y]);
}

function startPicture() {
  svg.attr("font-family", FAMILY).call(zoom).on("dblclick.zoom", null);
  svg.on("click", clickPicture).on("keydown", pressInPicture).on("pointerleave", () => highlight(-1));
  svg.on("pointermove", (event) => {
    if (event.buttons) return;
    const { node, edge, mark } = pointedAt(event);
    svg.classed("pointing", node !== undefined || Boolean(edge));
    $("frame").title = mark ? `${mark.name}: ${signed(mark.effect)}` : (nodes.text[node] ?? "");
    highlight(mark?.row);
  });
  for (const button of every("[data-zoom]")) button.onclick = () => zoomBy(Number(button.dataset.zoom));
  nodes.kinds.forEach((name, kind) => {
    if (!nodes.kind.includes(kind)) return;
    const key = d3.select("#kinds").append("span");
    key.append("svg").attr("width", 18).attr("height", 16).attr("aria-hidden", true).append("path")
      .attr("d", outline({ x: 8, y: 9, r: 5 }, kind)).attr("fill", colours.rule).attr("stroke", colours.outline);
    key.append("bdi").text(name);
  });
}
