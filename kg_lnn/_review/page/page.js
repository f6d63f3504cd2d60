// The views, the filters, the selected fact and the keys.
const SEARCH_DELAY = 200; // milliseconds after the last key
let view = "facts", selected = null, searchTimer = null;

const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "");
const isChosen = (relation) => ["", String(relation)].includes(byId("relation").value);
// Search sees what a row shows, and nothing else.
function found(rows, textOf) {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  return rows.filter((row) => words.every((word) => (row.searched ??= folded(textOf(row))).includes(word)));
}

function markDecision(buttons, fact) {
  for (const button of buttons) button.setAttribute("aria-pressed", onFacts.get(keyOf(fact)) === button.className);
  return buttons;
}

function decide(fact, decision) {
  if (decision) onFacts.set(keyOf(fact), decision);
  else onFacts.delete(keyOf(fact));
  markDecision(facts.rowAt(facts.rows.indexOf(fact)).querySelectorAll("[aria-pressed]"), fact);
  changed();
}

function decisionButtons(fact) {
  const toggle = (kind) => () => decide(fact, onFacts.get(keyOf(fact)) === kind ? null : kind);
  return markDecision([["accept", "Accept"], ["reject", "Reject"]].map(([kind, title]) =>
    html("button", { class: kind, click: toggle(kind) }, title)), fact);
}

// A rule is off, accepted or neither, so ticking one of its boxes can change the other.
function ruleBox(text, decision) {
  const isTicked = (kind) => (kind === "off" ? !isOff(text) : onRules.get(text) === kind);
  function toggle(event) {
    const wasDecided = [...data.rulesOff, ...data.rulesAccepted].includes(text) || savedText.includes(text.replaceAll('"', '""'));
    if (onRules.get(text) !== decision) onRules.set(text, decision);
    // An `on` row takes back what a job remembers.
    else if (wasDecided) onRules.set(text, "on");
    else onRules.delete(text);
    for (const box of event.target.closest("tr").querySelectorAll("input")) box.checked = isTicked(box.name);
    changed();
  }
  const label = `${decision === "off" ? "Use" : "Approve"} ${text}`;
  return Object.assign(html("input", { type: "checkbox", name: decision, "aria-label": label, change: toggle }), { checked: isTicked(decision) });
}

function select(fact) {
  facts.body.querySelector(".open")?.classList.remove("open");
  if (!fact) return byId("why").replaceChildren(note("Choose a fact to see why it was inferred."));
  const row = facts.rowAt(facts.rows.indexOf(fact));
  row.classList.add("open");
  row.scrollIntoView({ block: "nearest" });
  explain((selected = fact));
  return row;
}

const facts = new Table("fact-table", [
  ...(data.sample ? [figure("#", (fact) => fact.number, whole)] : []),
  { title: "head", value: (fact) => fact.ends[0], show: (fact) => html("button", { class: "link" }, fact.ends[0]) },
  { title: "relation", value: (fact) => relationName(fact.relation) },
  { title: "tail", value: (fact) => fact.ends[1] },
  figure("confidence", (fact) => fact.confidence),
  figure("probability", (fact) => fact.probability),
  { title: "decision", value: (fact) => onFacts.get(keyOf(fact)) ?? "", show: decisionButtons, figure: true },
], { sortedBy: data.sample ? null : 4, onDraw: () => select(facts.rows.includes(selected) ? selected : facts.rows[0]) });

const listedRules = data.rules.map(([relation, text, weight, importance, support, confidence, estimated, examples, adjustment]) =>
  ({ relation, text, weight, importance, support, confidence, estimated, adjustment,
    examples: examples.length ? `For example ${examples.map((ends) => `(${ends.join(", ")})`).join("; ")}` : "" }));
const listedTexts = new Set(listedRules.map((rule) => rule.text));
const unlistedRule = (text) => ({ text, weight: null, importance: null, support: null, confidence: null,
  examples: "From a review. It is not among these rules." });
const estimate = (format) => (value, rule) => (value === null ? "–" : (rule.estimated ? "~" : "") + format(value));
const rules = new Table("rule-table", [
  { title: "on", value: (rule) => !isOff(rule.text), show: (rule) => (rule.adjustment ? "" : ruleBox(rule.text, "off")) },
  { title: "rule", value: (rule) => rule.text, show: (rule) => [html("code", {}, rule.text), note(rule.examples)] },
  figure("weight", (rule) => rule.weight),
  figure("importance", (rule) => rule.importance),
  figure("support", (rule) => rule.support, estimate(whole)),
  figure("confidence", (rule) => rule.confidence, estimate(fixed)),
  { title: "OK", value: (rule) => onRules.get(rule.text) === "accept", show: (rule) => (rule.adjustment ? "" : ruleBox(rule.text, "accept")) },
]);

const precisionTitle = hasTests ? "precision" : "already known";
const relations = new Table("relation-table", [
  { title: "relation", value: (one) => one.name, show: (one) => [one.name, one.noRule ? note(`No rule: ${one.noRule}.`) : ""] },
  figure("facts", (one) => one.facts, whole),
  figure("MRR", (one) => one.mrr),
  ...(hasTests ? [] : [figure("with no rules", (one) => one.baseline)]),
  figure("inferred", inferredOf, whole),
], { sortedBy: 1 });
const curve = new Table("curve-table", [
  figure("minimum confidence", (point) => point.least),
  figure("inferred", (point) => point.inferred, whole),
  ...(hasTests ? [figure("in tested relations", (point) => point.judged, whole)] : []),
  figure(precisionTitle, (point) => point.precision),
  figure("recall", (point) => point.recall),
]);
const findings = new Table("finding-table", [
  { title: "finding", value: (one) => one.kind, show: (one) => [
    one.kind === "duplicate" ? html("span", {}, "Suspected duplicate, by ", html("code", {}, one.rule)) : html("span", {}, "Contradiction of ", html("code", {}, one.rule)),
    html("ul", {}, one.facts.map(([text, isDoubted]) => html("li", {}, text, isDoubted ? html("b", {}, " ← doubt this most") : "")))] },
]);

const views = {
  facts() {
    const wanted = (fact) => isChosen(fact.relation) && !(byId("undecided").checked && onFacts.has(keyOf(fact)));
    const inferred = sum(data.relations.filter((_, i) => isChosen(i)), inferredOf);
    const held = data.facts.filter((fact) => isChosen(fact.relation)).length;
    byId("facts-note").textContent = data.sample
      ? `${whole(data.facts.length)} drawn at random from ${counted(data.sample.among, "new fact")}.`
      : `${counted(inferred, "new fact")} with ${data.cutOffs}.` +
        (held < inferred ? ` These are the ${whole(held)} most probable, of each relation in turn.` : "");
    facts.draw(found(data.facts.filter(wanted), (fact) => [...fact.ends, relationName(fact.relation)].join(" ")));
  },
  rules() {
    const unlisted = [...onRules.keys()].filter((text) => !listedTexts.has(text)).map(unlistedRule);
    rules.draw(found([...unlisted, ...listedRules.filter((rule) => isChosen(rule.relation))], (rule) => `${rule.text} ${rule.examples}`));
  },
  quality() {
    const chosen = data.relations.filter((_, i) => isChosen(i)), points = curveOf(chosen);
    relations.draw(chosen);
    curve.draw(points);
    drawCurve(points, [["precision", precisionTitle, "#1f5fbf"], ["recall", "recall", "#b35900"]]);
  },
  check: () => findings.draw(found(data.findings, (one) => [one.rule, ...one.facts.map(([text]) => text)].join(" "))),
};

function show(name = view) {
  view = document.body.dataset.view = name;
  clearTimeout(searchTimer);
  searchTimer = null;
  for (const button of document.querySelectorAll("nav button")) {
    button.setAttribute("aria-pressed", button.dataset.view === view);
    byId(button.dataset.view).hidden = button.dataset.view !== view;
  }
  views[view]();
}

function move(rows) {
  const next = facts.rows[facts.rows.indexOf(selected) + rows];
  if (!next && rows > 0) notify("This is the last fact of the list.");
  select(next ?? selected).querySelector(".link").focus({ preventScroll: true });
}

function onKey(event) {
  const typing = event.target.matches("#search, textarea"), key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey || event.altKey || (typing && key !== "ArrowDown")) return;
  if (searchTimer) show();
  const onFact = view === "facts" && facts.rows.includes(selected) && {
    ArrowDown: () => move(typing ? 0 : 1),
    ArrowUp: () => move(-1),
    a: () => (move(0), decide(selected, "accept")),
    r: () => (move(0), decide(selected, "reject")),
    u: () => (move(0), decide(selected, null)),
  };
  const action = { "/": () => byId("search").focus(), ...onFact }[key];
  if (!action) return;
  event.preventDefault();
  action();
}

// A click on a row, or focus on its buttons, selects it, so that a key never acts on another fact.
function onRow(event) {
  const row = event.target.closest("tbody tr:not(.open)");
  if (row) select(facts.rows[row.sectionRowIndex]);
}

data.facts.forEach((fact, i) => (fact.number = i + 1));
byId("relation").append(...data.relations.map((one, index) => html("option", { value: index }, one.name)));
for (const id of ["relation", "undecided"]) byId(id).addEventListener("change", () => show());
byId("search").addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => show(), SEARCH_DELAY);
});
for (const button of document.querySelectorAll("nav button")) button.addEventListener("click", () => show(button.dataset.view));
byId("fact-table").addEventListener("click", onRow);
// Selecting scrolls, which during a click would move the button away from the pointer.
byId("fact-table").addEventListener("focusin", (event) => event.target.matches(":focus-visible") && onRow(event));
byId("save").addEventListener("click", save);
byId("load").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", async ({ target }) => {
  for (const file of target.files) await load(file);
  target.value = "";
  show();
});
document.addEventListener("keydown", onKey);
window.addEventListener("beforeunload", (event) => isSaved() || event.preventDefault());
window.addEventListener("storage", (event) => event.key === STORED && (recall(), tally(), show()));
if (recall()) notify("Your earlier decisions on this page were kept by this browser, and are back.");
tally();
show();
