// The page holds every row but builds only those in view, so a hub is as quick as any node.
// Rows are numbered by rank. Names reach the page through textContent alone.
const PAGE_SIZE = 50;
const $ = (id) => document.getElementById(id);
const every = (selector) => [...document.querySelectorAll(selector)];
const count = (n) => n.toLocaleString("en");
const capital = (words) => words[0].toUpperCase() + words.slice(1);

const packed = atob($("data").textContent);
const bytes = new Uint8Array(packed.length).map((_, i) => packed.charCodeAt(i));
const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
const data = await new Response(unpacked).json();

const ANY = data.levels.length;
const state = { table: null, k: data.k, level: ANY, words: "", node: null, sort: "rank", sign: 1, page: 0, picked: null };
let listed = [];

function signed(value) {
  if (value === 0) return "0";
  const size = Math.abs(value);
  const digits = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
  const text = size >= 1e-4 && size < 1e6 ? size.toLocaleString("en", digits) : size.toExponential(2);
  return (value < 0 ? "\u2212" : "+") + text.replace("e+", "e").replace("-", "\u2212");
}

function nameOf(table, row) {
  if (table.names) return table.names[row];
  const [source, target] = [data.nodes[table.source[row]], data.nodes[table.target[row]]];
  return source + data.arrows[table.arrow[row]] + target + table.suffix[row];
}

function intervalOf(table, row) {
  if (table.exact[row]) return "exact";
  return table.low[row] === null ? "" : `${signed(table.low[row])} to ${signed(table.high[row])}`;
}

// The k leading rows that pass the filters, and how many pass in all.
function choose(table, { k, level, words, node }) {
  if (words) table.lowered ??= table.coef.map((_, row) => nameOf(table, row).toLowerCase());
  const rows = [];
  let passing = 0;
  for (let row = 0; row < table.coef.length; row++) {
    if (table.passes[row] > level) continue;
    if (node !== null && table.source[row] !== node && table.target?.[row] !== node) continue;
    if (words && !table.lowered[row].includes(words)) continue;
    if (passing++ < k) rows.push(row);
  }
  return { rows, passing };
}

function sorted(table, rows) {
  if (state.sort === "rank") return state.sign > 0 ? rows : rows.reverse();
  if (state.sort === "name") {
    const { compare } = new Intl.Collator("en", { numeric: true });
    const places = (names) => {
      const place = [];
      [...names.keys()].sort((a, b) => compare(names[a], names[b])).forEach((i, at) => (place[i] = at));
      return place;
    };
    // Comparing names is slow, so edges go by the places of their ends.
    if (!table.names) data.places ??= places(data.nodes);
    table.name ??= table.names
      ? places(table.names)
      : table.source.map((node, row) => data.places[node] * data.nodes.length + data.places[table.target[row]]);
  }
  table.chance ??= table.q.map((text) => Number(text) || 0);
  const keys = state.sort === "q" ? table.chance : table[state.sort];
  return rows.sort((a, b) => state.sign * (keys[a] - keys[b]) || a - b);
}

function update(changes) {
  Object.assign(state, { page: 0 }, changes);
  const { table } = state;
  const total = table.coef.length;
  const { rows, passing } = choose(table, state);
  paint(rows);
  listed = sorted(table, rows);

  const k = Math.min(state.k, total);
  if (document.activeElement !== $("k")) $("k").value = k;
  if (document.activeElement !== $("k-slider")) $("k-slider").value = total > 1 ? Math.log(k) / Math.log(total) : 1;
  $("k").max = total;
  $("q").value = state.level;
  $("q").parentNode.hidden = !table.tested;
  every("#tabs button").forEach((tab, i) => tab.setAttribute("aria-selected", data.tables[i] === table));
  document.querySelector("[data-sort=name] button").textContent = capital(table.noun);
  for (const head of every("[data-sort]")) {
    if (head.dataset.sort !== state.sort) head.removeAttribute("aria-sort");
    else head.setAttribute("aria-sort", state.sign > 0 ? "ascending" : "descending");
  }
  const at = state.node === null ? "" : ` at ${data.nodes[state.node]}`;
  const filtered = passing < total ? `; ${count(passing)} ${passing === 1 ? "passes" : "pass"} the filters${at}` : "";
  $("status").textContent = `Showing ${count(listed.length)} of ${count(total)} ${table.noun}${total === 1 ? "" : "s"}${filtered}.`;
  $("all").hidden = listed.length === total;
  showPage(state.page);
}

// Colour the listed rows. A kind of mark that this table lacks follows its own table.
function paint(rows) {
  const lit = new Set(rows.flatMap((row) => state.table.marks[row] ?? []));
  const kinds = new Set(Object.values(state.table.marks).flat().map((mark) => mark[0]));
  for (const table of data.tables) {
    if (!["edges", "nodes"].includes(table.key) || kinds.has(table.key[0])) continue;
    const filters = { k: state.k, level: state.level, words: "", node: state.node };
    for (const row of choose(table, filters).rows) table.marks[row]?.forEach((mark) => lit.add(mark));
  }
  for (const shape of every("[data-mark]")) shape.classList.toggle("off", !lit.has(shape.dataset.mark));
}

function showPage(page) {
  const { table } = state;
  state.page = page;
  let [left, right] = [0, 0];
  for (const row of listed) {
    left = Math.min(left, table.low[row] ?? table.coef[row]);
    right = Math.max(right, table.high[row] ?? table.coef[row]);
  }
  const percent = (value) => `${4 + (92 * (value - left)) / (right - left || 1)}%`;
  const start = page * PAGE_SIZE;
  const lines = listed.slice(start, start + PAGE_SIZE).map((row) => {
    const line = $("row").content.firstChild.cloneNode(true);
    const [rank, name, effect, , interval, q] = line.cells;
    const coef = table.coef[row];
    line.dataset.row = row;
    line.className = table.passes[row] > data.level ? "unclear" : coef > 0 ? "supports" : "opposes";
    rank.textContent = row + 1;
    name.firstChild.textContent = nameOf(table, row);
    effect.textContent = signed(coef);
    interval.textContent = intervalOf(table, row);
    q.textContent = table.exact[row] ? "" : table.q[row];
    const spans = { zero: [0, 0], stem: [0, coef], span: [table.low[row] ?? coef, table.high[row] ?? coef] };
    for (const [part, ends] of Object.entries(spans)) {
      ends.forEach((end, i) => line.querySelector(`.${part}`).setAttribute(`x${i + 1}`, percent(end)));
    }
    line.querySelector("circle").setAttribute("cx", percent(coef));
    return line;
  });
  $("rows").replaceChildren(...lines);
  $("rows").closest(".scroll").scrollTop = 0;
  $("pager").hidden = listed.length <= PAGE_SIZE;
  $("page").textContent = `${count(start + 1)}\u2013${count(start + lines.length)}`;
  $("previous").disabled = page === 0;
  $("next").disabled = start + PAGE_SIZE >= listed.length;
  pick(state.picked);
}

function highlight(name, row) {
  const marks = state.table.marks[row] ?? [];
  for (const line of $("rows").rows) line.classList.toggle(name, Number(line.dataset.row) === row);
  for (const handle of every(".handle")) {
    const chosen = name === "picked" && Number(handle.dataset.node) === state.node;
    handle.classList.toggle(name, chosen || marks.includes(handle.dataset.for));
  }
}

function pick(row) {
  const { table } = state;
  state.picked = row;
  highlight("picked", row);
  if (row === null) return $("detail").replaceChildren();
  const interval = intervalOf(table, row);
  const undrawn = document.querySelector(".drawing") && table.source && !table.marks[row];
  $("detail").textContent =
    `${capital(table.noun)} ${nameOf(table, row)}, rank ${count(row + 1)}: ${signed(table.coef[row])}` +
    `${interval && ` (${interval})`}.${undrawn ? " It is not in the picture." : ""}`;
}

const rowOf = (table, mark) => {
  const found = Object.keys(table.marks).find((row) => table.marks[row].includes(mark));
  return found === undefined ? null : Number(found);
};

function clickPicture(handle) {
  if (!handle) return update({ node: null, picked: null });
  const { node, for: mark } = handle.dataset;
  if (node !== undefined && (!mark || state.table.target)) {
    const table = state.table.target ? state.table : data.tables.find((other) => other.target);
    if (table) update({ table, node: Number(node) === state.node ? null : Number(node), picked: null });
    return;
  }
  const table = [state.table, ...data.tables].find((other) => rowOf(other, mark) !== null);
  const row = rowOf(table, mark);
  if (table !== state.table || !listed.includes(row)) {
    $("search").value = "";
    const level = table.passes[row] > state.level ? ANY : state.level;
    update({ table, level, words: "", node: null, k: Math.max(state.k, row + 1) });
  }
  state.picked = row;
  showPage(Math.floor(listed.indexOf(row) / PAGE_SIZE));
  const [line, pane] = [$("rows").querySelector(".picked"), $("rows").closest(".scroll")];
  pane.scrollTop = line.offsetTop - pane.clientHeight / 2;
}

for (const table of data.tables) {
  const tab = document.createElement("button");
  const size = document.createElement("small");
  tab.setAttribute("role", "tab");
  size.textContent = count(table.coef.length);
  tab.append(`${capital(table.noun)}s`, size);
  tab.onclick = () => update({ table, node: null, picked: null, level: table.tested ? state.level : ANY });
  $("tabs").append(tab);
}
data.levels.forEach((level, i) => $("q").add(new Option(`q \u2264 ${level}`, i)));
$("q").add(new Option("any q", ANY));

$("q").onchange = () => update({ level: Number($("q").value) });
$("k").oninput = () => $("k").value >= 1 && update({ k: Math.floor($("k").value) });
$("k-slider").oninput = () => update({ k: Math.round(state.table.coef.length ** $("k-slider").value) });
$("search").oninput = () => {
  // Whoever looks for a name wants it found, however weak its effect; and " - " is easier to type.
  const words = $("search").value.trim().toLowerCase();
  const typed = words.replaceAll(" -> ", data.arrows[1]).replaceAll(" - ", data.arrows[0]);
  const literal = state.table.names || data.nodes.some((name) => name.toLowerCase().includes(words));
  update({ words: literal ? words : typed, level: state.words ? state.level : ANY });
};
$("all").onclick = () => {
  $("search").value = "";
  update({ k: Infinity, level: ANY, words: "", node: null });
};
$("previous").onclick = () => showPage(state.page - 1);
$("next").onclick = () => showPage(state.page + 1);
for (const head of every("[data-sort]")) {
  const { sort } = head.dataset;
  head.onclick = () => update({ sort, sign: sort === state.sort ? -state.sign : sort === "coef" ? -1 : 1 });
}
const rowAt = (event) => Number(event.target.closest("tr").dataset.row);
$("rows").onclick = (event) => pick(rowAt(event) === state.picked ? null : rowAt(event));
$("rows").onkeydown = (event) => event.key === "Enter" && event.target.click();
$("rows").onmouseover = (event) => highlight("pointed", rowAt(event));
$("rows").onmouseleave = () => highlight("pointed", null);
for (const drawing of every(".drawing")) {
  drawing.onclick = (event) => clickPicture(event.target.closest(".handle"));
  drawing.onmouseover = (event) => highlight("pointed", rowOf(state.table, event.target.dataset.for));
  drawing.onmouseleave = () => highlight("pointed", null);
}

const [main] = data.tables;
const anyClear = main.tested && main.passes.some((passes) => passes <= data.level);
$("still").remove();
$("controls").hidden = $("live").hidden = false;
update({ table: main, level: anyClear ? data.level : ANY });
