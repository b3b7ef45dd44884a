// The files of this folder are joined into one module, in the order that explanation.html gives.
// A user's text reaches the page only as textContent or as an attribute's value, never as markup.
const $ = (id) => document.getElementById(id);
const every = (selector) => [...document.querySelectorAll(selector)];
const count = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const capital = (words) => words[0].toUpperCase() + words.slice(1);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const shortened = (words, most) => (words.length > most ? `${words.slice(0, most - 1)}\u2026` : words);

const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

function number(value) {
  if (Number.isNaN(value)) return "";
  if (value === 0) return "0";
  const size = Math.abs(value);
  const text = size >= 1e-4 && size < 1e6 ? THREE_DIGITS.format(size) : size.toExponential(2);
  return (value < 0 ? "\u2212" : "") + text.replace("e+", "e").replace("-", "\u2212");
}

const signed = (value) => (value > 0 ? "+" : "") + number(value);
const span = (low, high, style = signed) => (Number.isNaN(low) ? "" : `${style(low)} to ${style(high)}`);

function pValue(value) {
  if (Number.isNaN(value)) return "";
  return value < 0.001 ? "<0.001" : value.toFixed(3);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Runs `change`, which replaces elements. The one that had the focus hands it to its successor.
function keepingFocus(change, fallback) {
  const { id } = document.activeElement ?? {};
  change();
  if (id && !document.activeElement?.checkVisibility()) document.activeElement?.blur();
  if (id && document.activeElement === document.body) {
    const heir = $(id);
    (heir?.checkVisibility() ? heir : fallback).focus({ preventScroll: true });
  }
}
