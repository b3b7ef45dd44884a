// All that the reader has chosen, and its copy in the URL. A `row` is a number that stays the same
// for every output and scale. `at` is its place in the columns of one of them, which are by rank.
const DEFAULTS = {
  output: data.variants[0].output,
  scale: data.variants[0].scale,
  table: data.opening,
  k: data.k,
  only: "all",
  find: "",
  node: -1,
  sort: "importance",
  reversed: 0,
  page: 0,
  row: -1,
  zoom: "",
  // The place in the overview from which the reader came.
  back: "",
};
const state = { ...DEFAULTS };

// What the state's names stand for.
const now = {
  get variant() {
    return data.variants.find(({ output, scale }) => output === state.output && scale === state.scale);
  },
  get table() {
    return data.tables.find(({ key }) => key === state.table);
  },
  get columns() {
    return this.variant.tables[state.table];
  },
};

// Each row's `at`, or -1 if this output and scale do not have it.
function placesOfRows() {
  const { columns, table } = now;
  if (!columns.places) {
    columns.places = new Int32Array(table.size).fill(-1);
    columns.row.forEach((row, at) => (columns.places[row] = at));
  }
  return columns.places;
}

// A URL may be typed by hand, or come from another report. What does not fit is left out.
function readUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [key, usual] of Object.entries(DEFAULTS)) {
    const text = given.get(key);
    const fits = typeof usual === "string" || /^\d+$/.test(text) || (key === "k" && text === "Infinity");
    state[key] = text === null || !fits ? usual : usual.constructor(text);
  }
  const offered = (id) => [...$(id).options].some(({ value }) => value === state[id]);
  const misfits = {
    output: !now.variant,
    scale: !now.variant,
    table: !now.table,
    k: state.k < 1,
    only: !offered("only"),
    node: !(state.node in nodes.text),
    sort: !every("[data-sort]").some(({ dataset }) => dataset.sort === state.sort),
  };
  for (const key in misfits) if (misfits[key]) state[key] = DEFAULTS[key];
}

function writeUrl() {
  const changed = Object.entries(state).filter(([key, value]) => value !== DEFAULTS[key]);
  try {
    history.replaceState(null, "", `${location.href.split("#")[0]}${changed.length ? "#" : ""}${new URLSearchParams(changed)}`);
  } catch {
    // A sandboxed frame has no URL to keep.
  }
}
