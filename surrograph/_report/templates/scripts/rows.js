// Which rows are listed, in what order, and what they are called.
const PAGE_SIZE = data.pageSize;
// As in agreement.py.
const [HOLDS, SOME, OPPOSITE] = [1, 2, 3];

const endsOf = (table, row) => [links.source[table.link[row]], links.target[table.link[row]]];

// The names in a row's name, with what joins them in between.
function namePartsOf(table, row) {
  if (!table.link) return [table.names?.[row] ?? nodes.text[table.node[row]]];
  const [source, target] = endsOf(table, row);
  return [nodes.text[source], data.joints[table.oneWay[row]], nodes.text[target], table.suffix[row]];
}

const nameOf = (table, row) => namePartsOf(table, row).join("");

// Each name is isolated, or between two Arabic names an arrow would read backwards.
function nameElement(table, row) {
  const parts = namePartsOf(table, row).map((part, i) => (i % 2 ? part : element("bdi", { textContent: part })));
  return element("span", { dir: "ltr" }, ...parts);
}

const isClear = (columns, at) => columns.passes[at] <= data.level;

function alphabetical(names) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const places = [];
  [...names.keys()].sort((a, b) => compare(names[a], names[b])).forEach((i, place) => (places[i] = place));
  return places;
}

function nameKeys(table, columns) {
  // Comparing names is slow, so edges go by the places of their ends.
  const places = table.names ? alphabetical(table.names) : (nodes.places ??= alphabetical(nodes.text));
  const key = (row) => {
    if (!table.link) return places[table.node?.[row] ?? row];
    return places[links.source[table.link[row]]] * places.length + places[links.target[table.link[row]]];
  };
  return new Float64Array(columns.row).map(key);
}

// Every `at`, in the chosen order. Names and chances go up at first, and the rest goes down.
function ordered() {
  const { table, columns } = now;
  const sort = state.sort === "name" || state.sort in columns ? state.sort : "importance";
  columns.orders ??= { importance: new Int32Array(columns.row.length).map((_, at) => at) };
  if (!columns.orders[sort]) {
    const keys = sort === "name" ? nameKeys(table, columns) : columns[sort];
    const sign = goesUp(sort) ? 1 : -1;
    columns.orders[sort] = columns.orders.importance.slice().sort((a, b) => sign * (keys[a] - keys[b]) || a - b);
  }
  return state.reversed ? columns.orders[sort].slice().reverse() : columns.orders[sort];
}

const goesUp = (sort) => ["name", "qvalue", "untrained"].includes(sort);

// The test of an `at` for an option of the "only" menu: one of these names, or a level of q.
function testFor(option) {
  const { matters, verdict, passes } = now.columns;
  const named = {
    matters: (at) => matters[at],
    holds: (at) => verdict[at] === HOLDS,
    varies: (at) => verdict[at] === SOME || verdict[at] === OPPOSITE,
    opposite: (at) => verdict[at] === OPPOSITE,
  };
  const level = data.levels.indexOf(Number(option));
  return named[option] ?? ((at) => passes[at] <= level);
}

// The filters in force: each one's key in the state, the words for its chip, and its test of an `at`.
function filters() {
  const { table, columns } = now;
  const active = [];
  if (state.only !== "all") {
    const { text } = $("only").querySelector(`[value="${state.only}"]`);
    active.push({ key: "only", words: `Only ${text}`, test: testFor(state.only) });
  }
  if (state.find.trim()) {
    const { meaning, test } = search(table, state.find);
    active.push({ key: "find", words: `Search: ${meaning}`, test: (at) => test(columns.row[at]) });
  }
  if (state.node >= 0) {
    const test = touching(table, new Set([state.node]));
    active.push({ key: "node", words: `At ${data.nodeNoun} ${nodes.text[state.node]}`, test: (at) => test(columns.row[at]) });
  }
  return active;
}

// `shown` is this page of the `listed` rows. A picked row from further down joins it as `extra`.
// One that a filter excludes is picked no longer.
function listing() {
  const active = filters();
  const passing = active.reduce((left, { test }) => left.filter(test), ordered());
  const listed = passing.subarray(0, Math.min(state.k, passing.length));
  const page = clamp(state.page, 0, Math.ceil(listed.length / PAGE_SIZE) - 1);
  const shown = [...listed.subarray(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)];
  const at = placesOfRows()[state.row] ?? -1;
  const picked = at >= 0 && active.every(({ test }) => test(at)) ? at : -1;
  const extra = picked >= 0 && !shown.includes(picked) ? picked : -1;
  return { active, passing: passing.length, listed, page, shown: extra < 0 ? shown : [...shown, extra], picked, extra };
}
