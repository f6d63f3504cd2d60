// Draws why a fact was inferred. Paths run down the panel, so that every name has its whole width.

// Splits a rule's facts into runs that each lead from node to node. A path rule has one.
function walksOf(path, start) {
  const walks = [];
  let here = null;
  for (const [head, headLabel, relation, tail, tailLabel] of path) {
    const continues = here === head || here === tail;
    const backwards = continues ? here !== head : tail === start && head !== start;
    const nodes = [{ key: head, label: headLabel }, { key: tail, label: tailLabel }];
    if (backwards) nodes.reverse();
    if (!continues) walks.push({ nodes: [nodes[0]], steps: [] });
    walks.at(-1).nodes.push(nodes[1]);
    walks.at(-1).steps.push({ relation, backwards });
    here = nodes[1].key;
  }
  return walks;
}

function drawWalk({ nodes, steps }, fact) {
  const node = ({ key, label }) =>
    html("div", { class: key === fact.key[0] || key === fact.key[2] ? "node end" : "node", title: key }, label);
  const step = ({ relation, backwards }) => html("div", { class: backwards ? "step up" : "step down" }, relation);
  return html("div", { class: "walk" }, node(nodes[0]), steps.flatMap((one, i) => [step(one), node(nodes[i + 1])]));
}

// Two nodes side by side. What only one of them has is marked, down to the word.
function drawRecords(fact) {
  const wordsOf = (texts) => new Set(texts.flatMap((text) => folded(text).match(/[\p{L}\p{N}]+/gu) ?? []));
  const marked = (text, theirs) => text.split(/([\p{L}\p{N}\p{M}]+)/u).map((part, i) =>
    (i % 2 && theirs.size && !theirs.has(folded(part)) ? html("mark", {}, part) : part));
  const cell = (own, other) => html("td", {}, own.length ? own.map((text) => html("div", {}, marked(text, wordsOf(other)))) : "–");
  return html("table", { class: "records" },
    html("tr", {}, html("td"), [fact.key[0], fact.key[2]].map((key) => html("th", { scope: "col" }, key))),
    fact.records.map(([title, left, right]) => html("tr", {}, html("th", { scope: "row" }, title), cell(left, right), cell(right, left))));
}

function explain(fact) {
  const adds = (value) => html("span", { class: value < 0 ? "adds against" : "adds" }, (value < 0 ? "−" : "+") + fixed(Math.abs(value)));
  const reasons = fact.rules.map((rule) =>
    html("div", { class: "reason" }, adds(rule.adds), html("code", {}, rule.text),
      html("span", { class: "note" }, rule.count > 1 ? ` holds ${whole(rule.count)} times` : ""),
      walksOf(fact.records ? [] : rule.path, fact.key[0]).map((walk) => drawWalk(walk, fact))));
  const rest = fact.score - sum(fact.rules, (rule) => rule.adds);
  byId("why").replaceChildren(
    html("h2", {}, `${relationName(fact.relation)}(${fact.ends.join(", ")})`),
    fact.records ? drawRecords(fact) : "",
    note(`It is true with a probability of ${fixed(fact.probability)}. ` + (fact.records
      ? "That is the mean over the pairs that joined its cluster. "
      : `Confidence ${fixed(fact.confidence)}: the graph already holds that share of the pairs that score like this. `) +
      `Its score is ${fixed(fact.score)}:`),
    ...reasons,
    Math.abs(rest) < 0.01 ? "" : html("div", { class: "reason" }, adds(rest), "the bias and all other rules"));
  byId("why").scrollTop = 0;
}
