// Names beside nodes. A name is nearer to its own node than to any other, or has a line to it, or
// is left out until zooming makes room.
const SIDES = Array.from({ length: 12 }, (_, i) => [Math.cos((i * Math.PI) / 6), Math.sin((i * Math.PI) / 6)]);
const MOST_LABELS = 80;

const nearestIn = (box, [x, y]) => [clamp(x, box.left, box.right), clamp(y, box.top, box.bottom)];
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// `crossings` are points of coloured edges, which only a label with a `leader` may hide.
// `wishes` are { words, bold, spots, reach, leader }, the most wanted first. With `leader` true a
// label always has a line; with "if needed" it may; `reach` is how far the thing itself extends.
function placeLabels(wishes, spots, crossings, { width, height }) {
  const inSight = ({ x, y }) => x > 0 && x < width && y > 0 && y < height;
  const seen = [...spots.values()].filter(inSight);
  const placed = [];
  for (const wish of wishes.filter((one) => one.spots.some(inSight)).slice(0, MOST_LABELS)) {
    const half = [widthOf(wish.words, wish.bold) / 2 + 1, FONT / 2 + 1];
    const gaps = wish.leader === true ? [14, 34, 56] : wish.leader ? [2, 18, 36] : [2];
    let best = null;
    for (const own of wish.spots.filter(inSight)) {
      const around = seen.filter(({ x, y }) => Math.abs(x - own.x) < 2 * half[0] + 130 && Math.abs(y - own.y) < 150);
      for (const gap of gaps) {
        for (const side of SIDES) {
          const reach = wish.reach ?? own.reach;
          const [x, y] = [own.x, own.y].map((at, i) => at + side[i] * (reach + gap) + clamp(2 * side[i], -1, 1) * half[i]);
          const box = { left: x - half[0], right: x + half[0], top: y - half[1], bottom: y + half[1] };
          if (box.left < 0 || box.right > width || box.top < 0 || box.bottom > height) continue;
          const outward = (side[0] * (own.x - width / 2) + side[1] * (own.y - height / 2)) / width;
          let cost = gap / 2 - outward;
          if (cost >= best?.cost || placed.some((other) => overlap(other.box, box))) continue;
          const away = (spot) => distance(nearestIn(box, [spot.x, spot.y]), [spot.x, spot.y]);
          if (around.some((spot) => away(spot) < spot.reach)) continue;
          if (gap === 2 && around.some((spot) => spot !== own && away(spot) < away(own) + 5)) continue;
          const rim = [own.x + side[0] * reach, own.y + side[1] * reach];
          // A line must not end on another node, nor on another group's patch.
          if (gap > 2 && around.some((spot) => spot !== own && distance(rim, [spot.x, spot.y]) < spot.reach - 1)) cost += 25;
          const hidden = crossings.filter(([px, py]) => px > box.left - 2 && px < box.right + 2 && py > box.top && py < box.bottom).length;
          if (hidden && !wish.leader) continue;
          cost += 5 * hidden;
          if (!(cost >= best?.cost)) best = { ...wish, x, y, box, cost, own, line: gap > 2 && [nearestIn(box, rim), rim] };
        }
      }
    }
    if (best) placed.push(best);
  }
  return placed;
}
