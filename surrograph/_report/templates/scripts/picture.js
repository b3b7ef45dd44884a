// The picture's frame: zooming, panning, and finding what is under the pointer.
const svg = d3.select("#drawing");
const FONT_FAMILY = getComputedStyle(document.body).fontFamily;
const ZOOM_FOR_SMALL_NAMES = 2;
// The `drawing`, `marks` and `edges` in view, their `caption`, and the frame's `width`.
const picture = {};

const zoom = d3
  .zoom()
  .scaleExtent([1, 12])
  .clickDistance(4)
  .extent(() => picture.drawing.box)
  .wheelDelta((event) => -clamp(event.deltaY * (event.deltaMode ? 0.1 : 0.01), -0.5, 0.5))
  // The wheel alone, or one finger on a picture that is not zoomed, scrolls the page as usual.
  .filter((event) => {
    if (event.type === "wheel") return event.ctrlKey || event.metaKey;
    return event.touches ? event.touches.length > 1 || d3.zoomTransform(svg.node()).k > 1 : !event.button;
  })
  .on("zoom", ({ transform }) => {
    const showsSmallNames = transform.k >= ZOOM_FOR_SMALL_NAMES;
    svg.classed("zoomed", transform.k > 1).select(".zoomed-part").attr("transform", transform);
    svg.selectAll(".small-labels > *").attr("display", showsSmallNames ? null : "none");
    const hint = picture.drawing.smallNames.length && !showsSmallNames ? " Zoom in for more names." : "";
    $("caption").textContent = picture.caption + hint;
  })
  .on("end", ({ transform }) => {
    // The zoom, and where the view's corner lies as a share of the drawing.
    const [corner, size] = [picture.drawing.box[0], sizeOf(picture.drawing)];
    const shares = transform.invert(corner).map((value, axis) => (value - corner[axis]) / size[axis]);
    state.zoom = transform.k === 1 ? "" : [transform.k, ...shares].map((value) => +value.toFixed(4)).join("_");
    writeUrl();
  });

function zoomOfState() {
  const [k, ...shares] = state.zoom.split("_").map(Number);
  if (!(k > 1 && k <= zoom.scaleExtent()[1] && Number.isFinite(shares[0] + shares[1]))) return d3.zoomIdentity;
  const [corner, size] = [picture.drawing.box[0], sizeOf(picture.drawing)];
  const shift = (axis) => corner[axis] - k * (corner[axis] + clamp(shares[axis], 0, 1 - 1 / k) * size[axis]);
  return d3.zoomIdentity.translate(shift(0), shift(1)).scale(k);
}

const frameWidth = () => Math.floor($("frame").clientWidth) || 500;

function showPicture(list) {
  const { table, columns, variant } = now;
  $("figure-pane").hidden = !data.picture || table.key === "features";
  if ($("figure-pane").hidden) return;
  const [marks, width] = [marksOf(list), frameWidth()];
  const drawing = drawingFor(marks, width);
  // A close-up of one scene would show nothing in particular of another.
  const scene = String(drawing.nodes.map(({ node }) => node));
  if (picture.scene && picture.scene !== scene) state.zoom = "";
  Object.assign(picture, { drawing, marks, width, scene, edges: edgesOf(drawing, marks) });
  paint(picture);
  highlight(-1);

  const size = sizeOf(drawing);
  const scale = Math.min(MOST_ENLARGEMENT, width / size[0]);
  svg.attr("viewBox", [...drawing.box[0], ...size].join(" ")).attr("width", scale * size[0]).attr("height", scale * size[1]);
  svg.attr("aria-label", `The graph, with ${counted(marks.length, table.noun)} of the table in colour`);
  $("panes").classList.toggle("tall", scale * size[1] > innerHeight - 120 || data.picture.style === "sentence");

  $("scale-low").textContent = `${data.scaleEnds[0]} ${signed(-columns.limit)}`;
  $("scale-high").textContent = `${signed(columns.limit)} ${data.scaleEnds[1]}`;
  const sentences = [`Colour: effect on the ${variant.quantity}.`];
  if (picture.edges.some(({ mark }) => mark)) sentences.push("Width: importance.");
  if (!data.picture.whole) sentences.push("Only part of the graph is drawn.");
  picture.caption = [...sentences, data.picture.caption].join(" ").trim();
  svg.call(zoom.translateExtent(drawing.box).transform, zoomOfState());
}

// The picked row stays lit, in the picture and the table, and the `pointed` one for now.
function highlight(pointed) {
  for (const glow of every("[data-glow]")) {
    const row = Number(glow.dataset.glow);
    glow.setAttribute("opacity", row === state.row ? 0.6 : row === pointed ? 0.35 : 0);
  }
  for (const line of $("rows").rows) line.classList.toggle("pointed", Number(line.dataset.row) === pointed);
}

// Of the items whose gap is less than `most`.
function nearest(items, gapTo, most) {
  const gaps = items.map(gapTo);
  const least = Math.min(most, ...gaps);
  return least < most ? items[gaps.indexOf(least)] : undefined;
}

// The node or else the edge at a pointer, with the mark that it belongs to.
function pointedAt(event) {
  const point = d3.pointer(event, svg.select(".zoomed-part").node());
  const { drawing, edges } = picture;
  // Of groups that overlap, the innermost.
  const marks = picture.marks.toSorted((a, b) => a.nodes.length - b.nodes.length);
  const gapToNode = ({ at: [x, y], half: [halfWidth, radius] }) =>
    distance(point, [clamp(point[0], x - halfWidth + radius, x + halfWidth - radius), y]) - radius;
  const spot = nearest(drawing.nodes, gapToNode, drawing.patches.length ? 12 : 3);
  if (spot) return { node: spot.node, mark: marks.find((mark) => mark.nodes.includes(spot.node)) };
  const gapToEdge = ({ curve, mark }) => {
    const nSteps = clamp(Math.round(distance(curve[0], curve[2]) / 4), 4, 200);
    const gaps = Array.from({ length: nSteps + 1 }, (_, step) => distance(pointOn(curve, step / nSteps), point));
    return Math.min(...gaps) - (mark ? 1 : 0);
  };
  const edge = nearest(edges.filter(({ isAsked }) => !isAsked), gapToEdge, 9);
  return { edge, mark: edge?.mark ?? marks.find((mark) => mark.nodes.includes(edge?.a) && mark.nodes.includes(edge?.b)) };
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
  const edgeTable = edge && [table, ...data.tables].find(({ link }) => link);
  const isClicked = (link) => pairKey(links.source[link], links.target[link]) === pairKey(edge.a, edge.b);
  const row = edgeTable?.link.findIndex(isClicked) ?? -1;
  if (row >= 0 && edgeTable !== table) update({ table: edgeTable.key });
  pick(row);
}

function pressInPicture(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = 60 / svg.select(".zoomed-part").node().getScreenCTM().a;
  const rows = picture.marks.map(({ row }) => row);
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
  const edge = picture.edges.find(({ mark }) => mark?.row === state.row);
  const pickedNode = picture.marks.find(({ row }) => row === state.row)?.nodes[0];
  const centre = edge ? pointOn(edge.curve, 0.5) : picture.drawing.nodes.find(({ node }) => node === pickedNode)?.at;
  svg.call(zoom.scaleBy, factor, centre && d3.zoomTransform(svg.node()).apply(centre));
}

function startPicture() {
  svg.attr("font-family", FONT_FAMILY).call(zoom).on("dblclick.zoom", null);
  svg.on("click", clickPicture).on("keydown", pressInPicture).on("pointerleave", () => highlight(-1));
  svg.on("pointermove", (event) => {
    if (event.buttons) return;
    const { node, edge, mark } = pointedAt(event);
    svg.classed("pointing", node !== undefined || Boolean(edge));
    $("frame").title = mark ? `${mark.name}: ${signed(mark.effect)}` : (nodes.text[node] ?? "");
    highlight(mark?.row);
  });
  for (const button of every("[data-zoom]")) button.onclick = () => zoomBy(Number(button.dataset.zoom));
}
