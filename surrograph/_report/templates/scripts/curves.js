// The course of each edge, as a parabola: its start, its control point and its end.
const distance = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);
const mix = (p, q, t) => [p[0] + (q[0] - p[0]) * t, p[1] + (q[1] - p[1]) * t];
const pointOn = ([p, c, q], t) => mix(mix(p, c, t), mix(c, q, t), t);
const pointsOn = (curve, n) => Array.from({ length: n + 1 }, (_, i) => pointOn(curve, i / n));
const pointsAlong = (curve, step) => pointsOn(curve, clamp(Math.round(distance(curve[0], curve[2]) / step), 4, 200));
const xy = (point) => point.map((value) => value.toFixed(1)).join(",");
const pathOf = ([p, c, q]) => `M${xy(p)}Q${xy(c)} ${xy(q)}`;

function courses(edges, spots, kind, zoom) {
  const copies = Map.groupBy(edges, ({ a, b }) => pairKey(a, b));
  return edges.map((edge) => {
    const twins = copies.get(pairKey(edge.a, edge.b));
    const lane = twins.indexOf(edge) - (twins.length - 1) / 2;
    const [first, last] = [Math.min(edge.a, edge.b), Math.max(edge.a, edge.b)].map((node) => spots.get(node));
    const curve = course(first, last, lane, kind, zoom);
    if (kind === "free" && twins.length === 1 && spots.size <= 90) bendPast(curve, first, last, spots);
    return { ...edge, curve: edge.a <= edge.b ? curve : curve.reverse() };
  });
}

function bowed(p, q, bow) {
  const [middle, length] = [mix(p, q, 0.5), distance(p, q) || 1];
  return [p, [middle[0] + (2 * bow * (q[1] - p[1])) / length, middle[1] - (2 * bow * (q[0] - p[0])) / length], q];
}

function course(first, last, lane, kind, zoom) {
  const [p, q] = [first, last].map(({ x, y }) => [x, y]);
  const arch = (archHeight(first.node, last.node) + 9 * lane) * zoom;
  if (kind === "row") return bowed([p[0], p[1] - first.r], [q[0], q[1] - last.r], arch - first.r);
  if (kind === "column") return bowed([p[0] - first.half, p[1]], [q[0] - last.half, q[1]], -arch);
  if (kind !== "tree") return bowed(p, q, (kind === "molecule" ? 11 : 15) * lane);
  // Names are on the right, so edges come in from the left.
  const [upper, lower] = p[1] < q[1] ? [p, q] : [q, p];
  const branch = first.parent === last.node || last.parent === first.node;
  const left = branch ? upper[0] : Math.min(p[0], q[0]) - Math.min(36, 14 + (lower[1] - upper[1]) / 5);
  const control = [left - 14 * lane, (branch ? lower[1] : (p[1] + q[1]) / 2) + 9 * lane];
  const aside = (point) => [point[0] - (point === upper ? 6 * lane : 0), point[1] + (point === lower ? 8 * lane : 0)];
  return [aside(p), control, aside(q)];
}

// The least bow that keeps an edge from seeming to end at a node that it only passes.
function bendPast(curve, first, last, spots) {
  const [p, , q] = curve;
  const close = [...spots.values()].filter(
    (spot) => spot !== first && spot !== last && distance(p, [spot.x, spot.y]) + distance(q, [spot.x, spot.y]) < distance(p, q) + 70,
  );
  const free = (point) => close.every(({ x, y, half, r }) => Math.hypot((point[0] - x) / (half + 3), (point[1] - y) / (r + 3)) > 1);
  const bow = [0, 8, -8, 15, -15, 22, -22, 30, -30].find((bow) => pointsOn(bowed(p, q, bow), 20).every(free));
  curve[1] = bowed(p, q, bow ?? 0)[1];
}

// The shaft and the head of an arrow that stops `clearance` short of the curve's end.
function arrow(curve, clearance, size) {
  const [p, c, q] = curve;
  const before = (gap) => {
    let t = 1;
    while (t > 0.1 && distance(pointOn(curve, t), q) < gap) t -= 0.005;
    return t;
  };
  const t = before(clearance + size);
  const [base, tip] = [pointOn(curve, t), pointOn(curve, before(clearance))];
  const wing = (side) => [base[0] + side * (base[1] - tip[1]), base[1] + side * (tip[0] - base[0])];
  return [[p, mix(p, c, t), base], `M${xy(tip)}L${xy(wing(0.45))}L${xy(wing(-0.45))}Z`];
}
