// The listed rows as CSV, and the picture as SVG.
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@])/;
const FIGURES = ["importance", "importance_ci_low", "importance_ci_high", "coef", "ci_low", "ci_high", "model_std", "pred_low", "pred_high"];
const ROWS_AT_ONCE = 5000;

function download(name, type, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Text that a spreadsheet would run as a formula gets a leading apostrophe.
const csvText = (text) => `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;

// Pairs of a heading, as in the result's own tables, and the cell for an `at`.
function csvColumns() {
  const { table, columns } = now;
  const text = (of) => (at) => csvText(String(of(columns.row[at])));
  const ends = table.link ? { source: (row) => endsOf(table, row)[0], target: (row) => endsOf(table, row)[1] } : {};
  if (table.node) ends.node = (row) => table.node[row];
  const ofNodes = Object.entries(ends).flatMap(([end, nodeOf]) =>
    Object.entries(nodes.ids).map(([key, ids]) => [key === "node" ? end : `${end}_${key}`.replace(/^node_(?!label)/, ""), text((row) => ids[nodeOf(row)])]),
  );
  const chances = { qvalue: columns.qvalue, untrained_pvalue: columns.untrained };
  return [
    ["rank", (at) => columns.rank[at] + 1],
    ["name", text((row) => nameOf(table, row))],
    ...ofNodes,
    ...Object.entries(table.link ? links.ids : {}).map(([key, ids]) => [key, text((row) => ids[table.link[row]])]),
    ...FIGURES.filter((key) => key in columns).map((key) => [key, (at) => (Number.isNaN(columns[key][at]) ? "" : columns[key][at])]),
    ...(columns.agree ? [["sign_agreement", (at) => columns.agree[at] / data.models]] : []),
    ...Object.entries(chances).filter(([, own]) => own).map(([key, own]) => [key, (at) => (own[at] < 0 ? "" : own[at] / 1000)]),
    ["matters", (at) => (columns.matters[at] ? "True" : "False")],
  ];
}

async function downloadCsv() {
  const [{ listed }, columns, name] = [listing(), csvColumns(), `${state.table}.csv`];
  // Without the byte-order mark, Excel misreads names that are not ASCII.
  const parts = [`\ufeff${columns.map(([heading]) => csvText(heading))}\r\n`];
  for (let start = 0; start < listed.length; start += ROWS_AT_ONCE) {
    const lines = Array.from(listed.subarray(start, start + ROWS_AT_ONCE), (at) => `${columns.map(([, cell]) => cell(at))}\r\n`);
    parts.push(new Blob([lines.join("")]));
    // The page goes on answering while a hub's rows are written.
    await new Promise((resume) => setTimeout(resume));
  }
  download(name, "text/csv", parts);
}

function downloadSvg() {
  const { width, height } = picture.layout;
  const copy = d3.select(svg.node().cloneNode(true));
  for (const name of ["id", "class", "tabindex", "role", "style", "aria-describedby"]) copy.attr(name, null);
  copy.selectAll("[opacity='0']").remove();
  const lines = [`${$("scale-low").textContent} (blue) to ${$("scale-high").textContent} (red)`, ...picture.caption.split(/(?<=\.) /)];
  const whole = height + 18 * lines.length + 16;
  copy.attr("viewBox", `0 0 ${width} ${whole}`).attr("height", whole);
  const paper = (top) => d3.create("svg:rect").attr("y", top).attr("width", width).attr("height", whole - top).attr("fill", colours.paper).node();
  copy.node().prepend(d3.create("svg:title").text(document.title).node(), paper(0));
  copy.node().append(paper(height));
  lines.forEach((line, i) =>
    copy.append("text").text(line).attr("x", width / 2).attr("y", height + 18 * (i + 1)).attr("font-size", FONT).attr("fill", colours.muted),
  );
  download("explanation.svg", "image/svg+xml", [new XMLSerializer().serializeToString(copy.node())]);
}
