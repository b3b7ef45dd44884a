// What the words in the search box mean: a node, an edge between two, an id, or part of a name.
const JOINT = /\s*(->|\u2192|[-\u2013,\s])\s*/g;

const lowered = new Map();
function lower(texts) {
  if (!lowered.has(texts)) lowered.set(texts, texts.map((text) => text.toLowerCase().trim()));
  return lowered.get(texts);
}

// The places of the texts that are `words` or, if `partly`, hold them. A number is never a part.
function matching(texts, words, partly) {
  const found = new Set();
  if (partly && /^\d*$/.test(words)) return found;
  const numeric = ArrayBuffer.isView(texts);
  const wanted = numeric && /^\d+$/.test(words) ? Number(words) : words;
  (numeric ? texts : lower(texts)).forEach((text, i) => {
    if (partly ? text.includes(wanted) : text === wanted) found.add(i);
  });
  return found;
}

function nodesCalled(words, partly) {
  const lists = partly ? [nodes.text] : [nodes.text, ...Object.values(nodes.ids)];
  return new Set(lists.flatMap((texts) => [...matching(texts, words, partly)]));
}

function touching(table, found) {
  const atLink = (link) => found.has(links.source[link]) || found.has(links.target[link]);
  if (table.link) return (row) => atLink(table.link[row]);
  if (table.node) return (row) => found.has(table.node[row]);
  return (row) => {
    const parts = table.parts?.[row];
    return parts?.nodes.some((node) => found.has(node)) || parts?.links.some(([link]) => atLink(link));
  };
}

// An edge's two directions are listed one after the other.
const carrying = (table, found) => (row) => found.has(table.link[row]) || (!table.oneWay[row] && found.has(table.link[row] + 1));

function between(table, words, partly) {
  for (const joint of words.matchAll(JOINT)) {
    if (partly && !joint[1].trim()) continue;
    const sides = [words.slice(0, joint.index), words.slice(joint.index + joint[0].length)];
    const [from, to] = sides.map((side) => [nodesCalled(side, false), nodesCalled(side, partly)].find(({ size }) => size));
    if (!from || !to) continue;
    const oneWay = ["->", "\u2192"].includes(joint[1]);
    const test = (row) => {
      const [a, b] = endsOf(table, row);
      return (from.has(a) && to.has(b)) || (!(oneWay && table.oneWay[row]) && from.has(b) && to.has(a));
    };
    return [[oneWay ? `from ${sides[0]} to ${sides[1]}` : `between ${sides[0]} and ${sides[1]}`, test]];
  }
  return [];
}

// Ways to read the words, from the most exact. Each gives pairs of a description and a test.
function* readings(table, words) {
  const named = (partly, phrase) => {
    const found = matching(table.names ?? table.suffix ?? [], words, partly);
    return found.size ? [[phrase, (row) => found.has(row)]] : [];
  };
  const byId = (value, wanted) => {
    const kinds = [[nodes.ids, touching], [table.link ? links.ids : {}, carrying]];
    return kinds.flatMap(([ids, test]) =>
      Object.keys(ids).filter(wanted).flatMap((key) => {
        const found = matching(ids[key], value, false);
        return found.size ? [[`${key === "node" ? data.nodeNoun : key} ${value}`, test(table, found)]] : [];
      }),
    );
  };
  const atNodes = (found, phrase) => (found.size ? [[phrase, touching(table, found)]] : []);
  // The graph's own numbers for edges would answer nearly any number, so they must be asked for.
  yield [...named(false, `named ${words}`), ...byId(words, (key) => key !== "edge_id")];
  yield atNodes(matching(nodes.text, words, false), words);
  const [, kind, value] = words.match(/^(#|\S+?(?=[\s=:]))[\s=:]*(.+)$/) ?? [];
  const keys = { "#": ["e_id" in links.ids ? "e_id" : "edge_id"], [data.nodeNoun]: ["node"] }[kind] ?? [kind];
  if (kind) yield byId(value, (key) => Array.isArray(keys) && keys.includes(key.toLowerCase()));
  if (table.link) yield between(table, words, false);
  const phrase = `names with \u201c${words}\u201d`;
  yield [...named(true, phrase), ...atNodes(nodesCalled(words, true), phrase)];
  if (table.link) yield between(table, words, true);
}

function search(table, typed) {
  const words = typed.toLowerCase().trim();
  for (const found of readings(table, words)) {
    const meaning = [...new Set(found.map(([phrase]) => phrase))].join(" or ");
    if (found.length) return { meaning, test: (row) => found.some(([, test]) => test(row)) };
  }
  return { meaning: `nothing is called \u201c${words}\u201d`, test: () => false };
}
