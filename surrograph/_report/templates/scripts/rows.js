// Which rows are listed, in what order, and what they are called.
const PAGE_SIZE = 25;

const endsOf = (table, row) => [links.source[table.link[row]], links.target[table.link[row]]];

function nameOf(table, row) {
  if (!table.link) return table.names?.[row] ?? nodes.text[table.node[row]];
  const [source, target] = endsOf(table, row);
  return nodes.text[source] + data.arrows[table.oneWay[row]] + nodes.text[target] + table.suffix[row];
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

// The filters in force, each with the words for its chip and the change that lifts it.
function filters() {
  const { table, columns } = now;
  const found = [];
  if (state.only !== "all") {
    const level = data.levels.indexOf(Number(state.only));
    const test = level < 0 ? (at) => columns.matters[at] : (at) => columns.passes[at] <= level;
    found.push({ key: "only", words: `Only ${$("only").querySelector(`[value="${state.only}"]`).text}`, test });
  }
  if (state.find.trim()) {
    const { meaning, test } = search(table, state.find);
    found.push({ key: "find", words: `Search: ${meaning}`, test: (at) => test(columns.row[at]) });
  }
  if (state.node >= 0) {
    const test = touching(table, new Set([state.node]));
    found.push({ key: "node", words: `At ${data.nodeNoun} ${nodes.text[state.node]}`, test: (at) => test(columns.row[at]) });
  }
  return found;
}

// `shown` is this page of the `listed` rows. The picked row joins it even if it is not listed.
function listing() {
  const active = filters();
  const passing = active.reduce((left, { test }) => left.filter(test), ordered());
  const listed = passing.subarray(0, Math.min(state.k, passing.length));
  const page = clamp(state.page, 0, Math.ceil(listed.length / PAGE_SIZE) - 1);
  const shown = [...listed.subarray(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)];
  const picked = placesOfRows()[state.row] ?? -1;
  const extra = picked >= 0 && !shown.includes(picked) ? picked : -1;
  return { active, passing: passing.length, listed, page, shown: extra < 0 ? shown : [...shown, extra], picked, extra };
}
