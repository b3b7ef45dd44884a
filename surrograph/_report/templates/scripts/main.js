// The controls. Each changes only its own part of the state, and everything is shown from that.
function update(changes) {
  const staysOnPage = Object.keys(changes).every((key) => key === "row");
  if (changes.table && changes.table !== state.table) state.row = -1;
  Object.assign(state, staysOnPage ? {} : { page: 0 }, changes);
  show();
}

// Lifts the filters that would hide the row, and turns to its page if it is listed.
function pick(row) {
  const at = placesOfRows()[row] ?? -1;
  for (const { key, test } of filters()) if (at >= 0 && !test(at)) state[key] = DEFAULTS[key];
  const place = listing().listed.indexOf(at);
  update(place < 0 ? { row } : { row, page: Math.floor(place / PAGE_SIZE) });
}

function show() {
  const list = listing();
  state.page = list.page;
  if (list.picked < 0) state.row = -1;
  keepingFocus(() => {
    showControls(list);
    showTable(list);
  }, $("status"));
  showPicture(list);
  writeUrl();
}

function showControls({ active }) {
  const variant = data.variants.indexOf(now.variant);
  for (const block of every("[data-variant]")) block.hidden = Number(block.dataset.variant) !== variant;
  for (const tab of $("tabs").children) tab.ariaPressed = tab.dataset.table === state.table;
  for (const key of ["output", "scale", "only", "find"]) if ($(key) && $(key).value !== String(state[key])) $(key).value = state[key];
  if (document.activeElement !== $("k")) $("k").value = Math.min(state.k, now.table.size);
  if ($("back")) $("back").hash = state.back;
  const lifting = (keys) => () => update(Object.fromEntries(keys.map((key) => [key, DEFAULTS[key]])));
  const chips = active.map(({ key, words }) =>
    element("button", { id: `lift-${key}`, className: "chip", textContent: words, title: "Lift this filter", onclick: lifting([key]) }),
  );
  const all = { id: "lift-all", className: "link", textContent: "Lift all filters", onclick: lifting(active.map(({ key }) => key)) };
  $("chips").replaceChildren(...chips, ...(chips.length > 1 ? [element("button", all)] : []));
}

function startControls() {
  for (const { key, noun, size } of data.tables) {
    const tab = element("button", { onclick: () => update({ table: key }) }, `${capital(noun)}s `, element("small", {}, count(size)));
    tab.dataset.table = key;
    $("tabs").append(tab);
  }
  if (Object.values(data.variants[0].tables).some(({ tested }) => tested)) {
    for (const level of data.levels) $("only").add(new Option(`those with q \u2264 ${level}`, level));
  }
  if ($("output")) $("output").onchange = () => update({ output: Number($("output").value) });
  if ($("scale")) $("scale").onchange = () => update({ scale: $("scale").value });
  $("only").onchange = () => update({ only: $("only").value });
  $("find").oninput = () => update({ find: $("find").value });
  $("k").oninput = () => $("k").value >= 1 && update({ k: Math.floor($("k").value) });
  $("all").onclick = () => update({ k: Infinity });
  $("previous").onclick = () => update({ page: state.page - 1 });
  $("next").onclick = () => update({ page: state.page + 1 });
  $("csv").onclick = downloadCsv;
  $("svg").onclick = downloadSvg;
  for (const head of every("[data-sort]")) {
    const { sort } = head.dataset;
    head.onclick = () => update({ sort, reversed: Number(sort === state.sort && !state.reversed) });
  }
}

function startRows() {
  const rowAt = ({ target }) => Number(target.closest("tr")?.dataset.row ?? -1);
  $("rows").onclick = (event) => update({ row: rowAt(event) === state.row ? -1 : rowAt(event) });
  $("rows").onkeydown = (event) => {
    const line = event.target.closest("tr");
    const other = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[event.key];
    if (!other) return;
    event.preventDefault();
    other.querySelector("button").focus();
  };
  $("rows").onpointerover = (event) => highlight(rowAt(event));
  $("rows").onpointerleave = () => highlight(-1);
}

// Where the browser keeps the clipboard from us, the text is left selected for the reader to copy.
async function copyText(button) {
  const text = button.closest(".copyable").querySelector("pre");
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

for (const button of every(".copy")) button.onclick = () => copyText(button);
for (const part of every("[data-needs-script]")) part.hidden = false;
$("still").remove();
startControls();
startRows();
startPicture();
readUrl();
show();

addEventListener("hashchange", () => {
  readUrl();
  picture.scene = null;
  show();
});
addEventListener("beforeprint", () => showAllForPrint(listing()));
addEventListener("afterprint", show);
addEventListener("resize", () => {
  if (!$("figure-pane").hidden && frameWidth() !== picture.width) showPicture(listing());
});
