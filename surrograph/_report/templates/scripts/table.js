// The table. Only the rows in view are built, so that a hub is as quick as any node.
const MOST_PRINTED = 2000;

function showTable(list) {
  const { table, columns } = now;
  const present = { qvalue: columns.tested, untrained: columns.untrained };
  for (const cell of [...every("#live th[data-if]"), ...$("row").content.querySelectorAll("[data-if]")]) {
    cell.hidden = !present[cell.dataset.if];
  }
  const leading = Array.from(columns.row.subarray(0, PAGE_SIZE), (row) => nameOf(table, row));
  $("rows").closest(".rows").classList.toggle("wordy", leading.some(({ length }) => length > 28));
  $("sort-name").textContent = capital(table.noun);
  for (const head of every("[data-sort]")) {
    const up = goesUp(state.sort) !== Boolean(state.reversed);
    if (head.dataset.sort === state.sort) head.setAttribute("aria-sort", up ? "ascending" : "descending");
    else head.removeAttribute("aria-sort");
  }
  showRows(list.shown, list);

  const { listed, passing, page, active } = list;
  const among = active.length ? `; ${count(passing)} ${passing === 1 ? "passes" : "pass"} the filters` : "";
  const held = columns.row.length;
  const cut = held < table.size ? ` For this output and scale the file has the ${count(held)} leading ones.` : "";
  $("status").textContent = `Listing ${count(listed.length)} of ${counted(table.size, table.noun)}${among}.${cut}`;
  $("all").hidden = listed.length === passing;
  $("all").textContent = `Show all ${count(passing)}`;
  $("pager").hidden = listed.length <= PAGE_SIZE;
  $("page").textContent = `${count(page * PAGE_SIZE + 1)}\u2013${count(Math.min(listed.length, (page + 1) * PAGE_SIZE))}`;
  $("previous").ariaDisabled = page === 0;
  $("next").ariaDisabled = (page + 1) * PAGE_SIZE >= listed.length;
  showDetail(list.picked);
}

function showRows(shown, { picked, extra }) {
  const { table, columns } = now;
  const { coef, ci_low: low, ci_high: high, pred_low: bandLow = low, pred_high: bandHigh = high } = columns;
  const ends = shown.flatMap((at) => [coef[at], bandLow[at] || 0, bandHigh[at] || 0]);
  // Bars for effects that are too small to matter stay short.
  const [left, right] = [Math.min(0, ...ends), Math.max(0, ...ends)];
  const width = Math.max(right - left, now.variant.least) || 1;
  const percent = (value) => `${50 + (92 * (value - (left + right) / 2)) / width}%`;
  const lines = shown.map((at) => {
    const row = columns.row[at];
    const line = $("row").content.firstElementChild.cloneNode(true);
    const part = (selector) => line.querySelector(selector);
    line.dataset.row = row;
    line.classList.add(toneOf(columns, at));
    const verdict = columns.verdict?.[at];
    const flags = { slight: !columns.matters[at], picked: at === picked, extra: at === extra, holds: verdict === HOLDS, opposite: verdict === OPPOSITE };
    for (const flag in flags) line.classList.toggle(flag, flags[flag]);
    Object.assign(part("button"), { id: `row-${row}`, ariaPressed: flags.picked }).append(nameElement(table, row));
    const texts = {
      ".rank": count(columns.rank[at] + 1),
      ".importance span": number(columns.importance[at]),
      ".effect": signed(coef[at]),
      ".interval": columns.exact[at] ? "exact" : span(low[at], high[at]),
      ".q": columns.exact[at] ? "" : pValue(columns.qvalue[at]),
      ".untrained": pValue(columns.untrained?.[at] ?? NaN),
    };
    if (columns.agree) {
      texts[".spread"] = number(columns.model_std[at]);
      texts[".agree span"] = `${columns.agree[at]} of ${data.models}`;
      texts[".agree small"] = dissentOf(columns, at);
    }
    for (const selector in texts) part(selector).textContent = texts[selector];
    part(".importance i").style.setProperty("--share", `${100 * weightOf(columns, at)}%`);
    const spans = { zero: [0, 0], stem: [0, coef[at]], span: [low[at], high[at]] };
    if (columns.agree) spans.stem = [bandLow[at], bandHigh[at]];
    for (const key in spans) {
      spans[key].forEach((end, i) => part(`line.${key}`).setAttribute(`x${i + 1}`, percent(Number.isNaN(end) ? coef[at] : end)));
    }
    part("circle").setAttribute("cx", percent(coef[at]));
    return line;
  });
  $("rows").replaceChildren(...lines);
}

function toneOf(columns, at) {
  if (!isClear(columns, at)) return "unclear";
  return columns.coef[at] > 0 ? "supports" : "opposes";
}

// What the models that do not agree show instead.
function dissentOf({ agree, oppose }, at) {
  const counts = { opposite: oppose[at], unclear: data.models - agree[at] - oppose[at] };
  return Object.entries(counts).filter(([, n]) => n).map(([word, n]) => `${n}\u00a0${word}`).join(", ");
}

// Importance as a share of the largest. Under a signed ranking that may be the last row's.
const weightOf = ({ importance }, at) =>
  Math.abs(importance[at]) / (Math.max(Math.abs(importance[0]), Math.abs(importance.at(-1))) || 1);

function showDetail(at) {
  $("detail").hidden = at < 0;
  if (at < 0) return;
  const { table, columns, variant } = now;
  const row = columns.row[at];
  const within = (low, high, style) => (low[at] < high[at] ? ` (${data.percent} interval ${span(low[at], high[at], style)})` : "");
  const size = columns.matters[at] ? "That is large enough to matter." : "That is too small to matter.";
  const sentences = [
    ` is number ${count(columns.rank[at] + 1)} in importance, at ${number(columns.importance[at])}` +
      `${within(columns.importance_ci_low, columns.importance_ci_high, number)}.`,
    `Its effect on the ${variant.quantity} is ${signed(columns.coef[at])}${within(columns.ci_low, columns.ci_high)}.`,
    isClear(columns, at) || !columns.coef[at] ? size : "That could be noise.",
    columns.agree && `One more model should give ${span(columns.pred_low[at], columns.pred_high[at])}.`,
    table.members && `It holds ${table.members[row]}.`,
    ...Object.entries(idsOf(table, row)).map(([key, value]) => `Its ${key} is ${value}.`),
  ];
  const name = element("b", {}, nameElement(table, row));
  const ends = table.link ? [...new Set(endsOf(table, row))] : [];
  const buttons = ends.map((node, i) =>
    element("button", {
      id: `end-${i}`,
      className: "link",
      textContent: `List the ${table.noun}s at ${shortened(nodes.text[node], 40)}`,
      onclick: () => update({ node }),
    }),
  );
  $("detail").replaceChildren(element("p", {}, `${capital(table.noun)} `, name, sentences.filter(Boolean).join(" ")), ...buttons);
}

// A row's ids in the caller's data.
function idsOf(table, row) {
  const [ids, at] = table.link ? [links.ids, table.link[row]] : [table.node ? nodes.ids : {}, table.node?.[row]];
  return Object.fromEntries(Object.keys(ids).filter((key) => !["node", "label", "type"].includes(key)).map((key) => [key, ids[key][at]]));
}

function showAllForPrint(list) {
  showRows([...list.listed.subarray(0, MOST_PRINTED)], list);
  if (list.listed.length > MOST_PRINTED) $("status").append(` The first ${count(MOST_PRINTED)} are printed; the CSV file has all.`);
}
