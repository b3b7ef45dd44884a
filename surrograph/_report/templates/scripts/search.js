// What the words in the search box mean: a node, an edge between two, an id, or part of a name.
const JOINT = /\s*(->|\u2192|[-\u2013,\s])\s*/g;
const ARROWS = ["->", "\u2192"];
const isNumber = (words) => /^\d+$/.test(words);

const lowered = new Map();
function lower(texts) {
  if (!lowered.has(texts)) lowered.set(texts, texts.map((text) => text.toLowerCase().trim()));
  return lowered.get(texts);
}

// Ways for a text to match some words. A number is part of a name only with all of its digits.
const exactly = (words) => (text) => text === words;
function partly(words) {
  if (!isNumber(words)) return (text) => words !== "" && text.includes(words);
  const whole = new RegExp(`(?<!\\d)${words}(?!\\d)`);
  return (text) => whole.test(text);
}

function placesOf(texts, words, matcher) {
  const places = new Set();
  const areNumbers = ArrayBuffer.isView(texts);
  const matches = areNumbers ? exactly(isNumber(words) ? Number(words) : NaN) : matcher(words);
  (areNumbers ? texts : lower(texts)).forEach((text, i) => matches(text) && places.add(i));
  return places;
}

function nodesCalled(words, matcher) {
  const lists = matcher === exactly ? [nodes.text, ...Object.values(nodes.ids)] : [nodes.text];
  return new Set(lists.flatMap((texts) => [...placesOf(texts, words, matcher)]));
}

// Tests of a row: whether it touches any of some nodes, or carries any of some links.
function touching(table, someNodes) {
  const atLink = (link) => someNodes.has(links.source[link]) || someNodes.has(links.target[link]);
  if (table.link) return (row) => atLink(table.link[row]);
  if (table.node) return (row) => someNodes.has(table.node[row]);
  return (row) => {
    const parts = table.parts?.[row];
    return parts?.nodes.some((node) => someNodes.has(node)) || parts?.links.some(([link]) => atLink(link));
  };
}

// An edge's two directions are listed one after the other.
const carrying = (table, someLinks) => (row) =>
  someLinks.has(table.link[row]) || (!table.oneWay[row] && someLinks.has(table.link[row] + 1));

// Each function below gives a list of readings, { meaning, test }, which is empty if nothing fits.
function byRowName(table, words, matcher, meaning) {
  const rows = placesOf(table.names ?? table.suffix ?? [], words, matcher);
  return rows.size ? [{ meaning, test: (row) => rows.has(row) }] : [];
}

const byNodes = (table, someNodes, meaning) => (someNodes.size ? [{ meaning, test: touching(table, someNodes) }] : []);

function byId(table, value, isWanted) {
  const owners = [[nodes.ids, touching], [table.link ? links.ids : {}, carrying]];
  return owners.flatMap(([ids, testOf]) =>
    Object.keys(ids).filter(isWanted).flatMap((key) => {
      const places = placesOf(ids[key], value, exactly);
      return places.size ? [{ meaning: `${key === "node" ? data.nodeNoun : key} ${value}`, test: testOf(table, places) }] : [];
    }),
  );
}

// Such as "e_id 902", "node=3" or "#41".
function byKeyAndId(table, words) {
  const [, typedKey, value] = words.match(/^(#|\S+?(?=[\s=:]))[\s=:]*(.+)$/) ?? [];
  const aliases = new Map([["#", "e_id" in links.ids ? "e_id" : "edge_id"], [data.nodeNoun, "node"]]);
  return typedKey ? byId(table, value, (key) => key.toLowerCase() === (aliases.get(typedKey) ?? typedKey)) : [];
}

function byEnds(table, words, matcher) {
  for (const joint of table.link ? words.matchAll(JOINT) : []) {
    if (matcher === partly && !joint[1].trim()) continue;
    const sides = [words.slice(0, joint.index), words.slice(joint.index + joint[0].length)];
    const [from, to] = sides.map((side) => [nodesCalled(side, exactly), nodesCalled(side, matcher)].find(({ size }) => size));
    if (!from || !to) continue;
    const isArrow = ARROWS.includes(joint[1]);
    const test = (row) => {
      const [a, b] = endsOf(table, row);
      const mayReverse = !(isArrow && table.oneWay[row]);
      return (from.has(a) && to.has(b)) || (mayReverse && from.has(b) && to.has(a));
    };
    return [{ meaning: isArrow ? `from ${sides[0]} to ${sides[1]}` : `between ${sides[0]} and ${sides[1]}`, test }];
  }
  return [];
}

// An edge's name in full, with the relation or id that follows its ends.
function byEndsAndSuffix(table, words) {
  const [, ends, suffix] = words.match(/^(.+?) (\([^()]*\)(?: #\S+)?|#\S+)$/) ?? [];
  const [ofEnds] = ends ? byEnds(table, ends, exactly) : [];
  const [ofSuffix] = ofEnds ? byRowName(table, suffix, exactly, suffix) : [];
  return ofSuffix ? [{ meaning: words, test: (row) => ofEnds.test(row) && ofSuffix.test(row) }] : [];
}

// As copied from the page or from Python: "edge 0 - 12", "(0, 12)", "('a', 'b')".
function unwrapped(table, words) {
  const nouns = ["directed edge", "edge", "link", "node", table.noun, table.noun.replace("directed ", "")];
  const noun = nouns.find((noun) => words.startsWith(`${noun} `));
  const rest = noun ? words.slice(noun.length + 1) : words;
  return (rest.match(/^[([](.*)[)\]]$/)?.[1] ?? rest).replace(/['"]/g, "").trim();
}

// From the most exact to the loosest.
function* readings(table, typed) {
  const forms = [...new Set([typed, unwrapped(table, typed)])];
  for (const words of forms) {
    // The graph's own numbers for edges would answer nearly any number, so they must be asked for.
    yield [...byRowName(table, words, exactly, `named ${words}`), ...byId(table, words, (key) => key !== "edge_id")];
    yield byNodes(table, placesOf(nodes.text, words, exactly), words);
    yield byKeyAndId(table, words);
    yield byEnds(table, words, exactly);
    yield byEndsAndSuffix(table, words);
  }
  for (const words of forms) {
    const meaning = `names with \u201c${words}\u201d`;
    yield [...byRowName(table, words, partly, meaning), ...byNodes(table, nodesCalled(words, partly), meaning)];
    yield byEnds(table, words, partly);
  }
}

function search(table, typed) {
  const words = typed.toLowerCase().replace(/[\u200e\u200f\u2066-\u2069]/g, "").trim();
  for (const fitting of readings(table, words)) {
    if (!fitting.length) continue;
    const meaning = [...new Set(fitting.map((reading) => reading.meaning))].join(" or ");
    return { meaning, test: (row) => fitting.some(({ test }) => test(row)) };
  }
  return { meaning: `nothing is called \u201c${words}\u201d`, test: () => false };
}
