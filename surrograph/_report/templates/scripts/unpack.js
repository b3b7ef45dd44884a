// Reads what packing.py wrote.
const LEAST_POWER = -330;

async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(10);
  const revived = (value) => {
    if (value?.$) return column(bytes.subarray(end + 1), ...value.$);
    if (value && typeof value === "object" && typeof value[0] !== "string") {
      for (const key of Object.keys(value)) value[key] = revived(value[key]);
    }
    return value;
  };
  return revived(JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))));
}

function column(bytes, start, n, lag, decimal) {
  const whole = new Int32Array(n);
  for (let i = 0, at = start; i < n; i++, at++) {
    const folded = bytes[at] | (bytes[at + n] << 8) | (bytes[at + 2 * n] << 16) | (bytes[at + 3 * n] << 24);
    whole[i] = ((folded >>> 1) ^ -(folded & 1)) + (lag && i >= lag ? whole[i - lag] : 0);
  }
  if (!decimal) return whole;
  const values = new Float64Array(n);
  const known = new Map([[0, 0], [1, NaN]]);
  for (let i = 0; i < n; i++) {
    const size = Math.abs(whole[i]);
    if (!known.has(size)) known.set(size, Number(`${size & 1023}e${(size >> 10) + LEAST_POWER - 2}`));
    values[i] = whole[i] < 0 ? -known.get(size) : known.get(size);
  }
  return values;
}

const data = await unpack($("data").textContent);
const { nodes, links, colours } = data;
