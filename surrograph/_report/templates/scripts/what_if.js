// The output without the ticked rows, as the surrogate estimates it. what_if.py explains the error.
function estimate(rows) {
  const { columns, variant } = now;
  let [lost, squares, noise] = [0, 0, 0];
  for (const at of rows.map((row) => placesOfRows()[row])) {
    lost += columns.coef[at];
    squares += columns.coef[at] ** 2;
    noise += ((columns.ci_high[at] - columns.ci_low[at]) / 2 || 0) ** 2;
  }
  const misfit = variant.misfit * Math.sqrt(squares) + (variant.gap * squares) / (columns.squares || 1);
  const reach = Math.sqrt(misfit ** 2 + noise);
  const possible = (value) => (variant.scale === "probability" ? clamp(value, 0, 1) : value);
  const value = variant.prediction - lost;
  // A sum that runs past 0 or 1 has only saturated, so its error starts from there.
  return [possible(value), possible(possible(value) - reach), possible(possible(value) + reach)];
}

function showWhatIf() {
  const { table, variant, off } = now;
  $("what-if").hidden = !table.removable;
  $("what-if").classList.toggle("busy", off.length > 0);
  $("put-back").hidden = !off.length;
  if (!off.length) return $("estimate").replaceChildren(`Tick ${table.noun}s to estimate the ${variant.quantity} without them.`);
  const names = off.slice(0, 4).map((row) => shortened(nameOf(table, row), 60));
  const without = `Without ${names.join(", ")}${off.length > 4 ? ` and ${count(off.length - 4)} more` : ""}`;
  if (off.some((row) => placesOfRows()[row] < 0)) {
    return $("estimate").replaceChildren(`${without}: no estimate, since the file lacks some of these for this output and scale.`);
  }
  const shown = (value) => (variant.scale === "probability" && value >= 0.9995 && value < 1 ? ">0.999" : number(value));
  const [value, low, high] = estimate(off);
  const figure = element("b", { id: "figure", textContent: `about ${shown(value)}` });
  Object.assign(figure.dataset, { value, low, high });
  const range = shown(low) === shown(high) ? "" : `, and likely ${span(low, high, shown)}`;
  const caveat = "An estimate from the effects: the model was not asked. The range allows for effects that do not add up.";
  $("estimate").replaceChildren(
    `${without}, the ${variant.quantity} would be `,
    figure,
    `${range}. That is ${signed(value - variant.prediction)} from its ${shown(variant.prediction)} now. `,
    element("small", { textContent: caveat }),
  );
}
