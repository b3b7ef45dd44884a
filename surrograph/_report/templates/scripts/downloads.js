// The listed rows as CSV, and the picture as SVG.
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@])/;
const FIGURES = ["importance", "importance_ci_low", "importance_ci_high", "coef", "ci_low", "ci_high", "qvalue", "model_std", "pred_low", "pred_high"];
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
  const { table, columns, variant } = now;
  const textOfRow = (textOf) => (at) => csvText(String(textOf(columns.row[at])));
  const figure = (values) => (at) => (Number.isNaN(values[at]) ? "" : values[at]);
  const cells = [
    ["explained", () => csvText(data.explained)],
    ["output", () => variant.explainedOutput],
    ["scale", () => variant.scale],
    ["quantity", () => csvText(variant.quantity)],
    ["rank", (at) => columns.rank[at] + 1],
    ["name", textOfRow((row) => nameOf(table, row))],
  ];
  const addNode = (end, nodeOf) => {
    for (const [key, ids] of Object.entries(nodes.ids)) {
      // A node's own tags, such as n_id, keep their names.
      const isTag = !["node", "type", "label"].includes(key);
      let heading = `${end}_${key}`;
      if (key === "node") heading = end;
      if (isTag && end === "node") heading = key;
      cells.push([heading, textOfRow((row) => ids[nodeOf(row)])]);
    }
  };
  if (table.node) addNode("node", (row) => table.node[row]);
  if (table.link) {
    addNode("source", (row) => endsOf(table, row)[0]);
    addNode("target", (row) => endsOf(table, row)[1]);
    for (const [key, ids] of Object.entries(links.ids)) cells.push([key, textOfRow((row) => ids[table.link[row]])]);
  }
  for (const key of FIGURES) if (key in columns) cells.push([key, figure(columns[key])]);
  if (columns.agree) {
    cells.push(["sign_agreement", (at) => columns.agree[at] / data.models]);
    cells.push(["sign_opposition", (at) => columns.oppose[at] / data.models]);
  }
  if (columns.untrained) cells.push(["untrained_pvalue", figure(columns.untrained)]);
  return [...cells, ["matters", (at) => (columns.matters[at] ? "True" : "False")]];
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

// The picture as it is in view, between the page's title and the caption.
function downloadSvg() {
  const LINE = 18;
  const drawing = d3.select(svg.node().cloneNode(true));
  for (const name of ["id", "class", "tabindex", "role", "style", "aria-describedby"]) drawing.attr(name, null);
  drawing.selectAll("[opacity='0'], [display='none']").remove();
  const [drawnWidth, drawnHeight] = ["width", "height"].map((name) => Number(drawing.attr(name)));
  const caption = [`${$("scale-low").textContent} (blue) to ${$("scale-high").textContent} (red)`, ...picture.caption.split(/(?<=\.) /)];
  const width = Math.max(drawnWidth, ...[document.title, ...caption].map(({ length }) => 7.5 * length));
  const height = drawnHeight + LINE * (caption.length + 3);

  const sheet = d3.create("svg").attr("viewBox", `0 0 ${width} ${height}`).attr("width", width).attr("height", height);
  sheet.attr("font-family", FONT_FAMILY).attr("font-size", 12).attr("text-anchor", "middle");
  sheet.append("title").text(document.title);
  sheet.append("rect").attr("width", width).attr("height", height).attr("fill", colours.paper);
  const write = (words, y, colour) => sheet.append("text").text(words).attr("x", width / 2).attr("y", y).attr("fill", colour);
  write(document.title, LINE, colours.ink).attr("font-weight", 700);
  sheet.node().append(drawing.attr("x", (width - drawnWidth) / 2).attr("y", 2 * LINE).node());
  caption.forEach((words, i) => write(words, drawnHeight + LINE * (i + 3), colours.muted));
  download("explanation.svg", "image/svg+xml", [new XMLSerializer().serializeToString(sheet.node())]);
}
