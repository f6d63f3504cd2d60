// The views, the filters, the selected fact and the keys.
const SEARCH_DELAY = 200; // milliseconds after the last key
const PLACE = `${STORED} place`;
const searches = {}; // by view
let view = data.facts.length || !data.findings.length ? "facts" : "check", selected = null, searchTimer = null, matching = [];

const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "");
const isChosen = (relation) => ["", String(relation)].includes(byId("relation").value);
// Search sees what a row shows, and nothing else.
function found(rows, textOf) {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  return rows.filter((row) => words.every((word) => (row.searched ??= folded(textOf(row))).includes(word)));
}

const decide = (decision) => facts.rowAt(facts.rows.indexOf(selected)).querySelector(".decisions").decide(decision);
const factButtons = (fact) => decisionButtons(["accept", "reject"], () => onFacts.get(keyOf(fact)),
  (decision) => (decision ? onFacts.set(keyOf(fact), decision) : onFacts.delete(keyOf(fact))));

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
  keepPlace();
  return row;
}

// A fact that "Undecided only" has hidden hands the selection on to the next.
function nearestShown() {
  const shown = new Set(facts.rows), all = facts.sorted(matching);
  return all.includes(selected) ? all.slice(all.indexOf(selected)).find((fact) => shown.has(fact)) ?? facts.rows.at(-1) : facts.rows[0];
}

// A browser may refuse storage.
function keepPlace() {
  const filters = { relation: byId("relation").value, undecided: byId("undecided").checked, target: byId("target")?.value };
  try {
    sessionStorage.setItem(PLACE, JSON.stringify({ view, searches, number: selected?.number, order: [facts.sortedBy, facts.descending], ...filters }));
  } catch {}
}

function returnToPlace() {
  try {
    const place = JSON.parse(sessionStorage.getItem(PLACE));
    [view, selected, [facts.sortedBy, facts.descending]] = [place.view, data.facts[place.number - 1], place.order];
    [byId("relation").value, byId("undecided").checked, byId("search").value] = [place.relation, place.undecided, place.searches[view] ?? ""];
    Object.assign(searches, place.searches);
    if (data.sample) byId("target").value = place.target;
  } catch {}
}

const facts = new Table("fact-table", [
  ...(data.sample ? [figure("#", (fact) => fact.number, whole)] : []),
  { title: "head", value: (fact) => fact.ends[0], show: (fact) => html("button", { class: "link" }, fact.ends[0]) },
  { title: "relation", value: (fact) => relationName(fact.relation) },
  { title: "tail", value: (fact) => fact.ends[1] },
  figure("confidence", (fact) => fact.confidence),
  figure("probability", (fact) => fact.probability),
  { title: "decision", value: (fact) => onFacts.get(keyOf(fact)) ?? "", show: factButtons, figure: true },
], {
  sortedBy: data.sample ? null : 4,
  isFixed: Boolean(data.sample), // A sample is judged from the top.
  onSort: () => selected === facts.rows[0] && (selected = null),
  onDraw: () => select(nearestShown()),
});

const listedRules = data.rules.map(([relation, text, weight, importance, support, confidence, estimated, examples, adjustment, words]) =>
  ({ relation, text, words: words ?? "", weight, importance, support, confidence, estimated, adjustment,
    examples: examples.length ? `For example ${examples.map((ends) => `(${ends.join(", ")})`).join("; ")}` : "" }));
const listedTexts = new Set(listedRules.map((rule) => rule.text));
const unlistedRule = (text) => ({ text, words: "", weight: null, importance: null, support: null, confidence: null,
  examples: "From a review. It is not among these rules." });
const estimate = (format) => (value, rule) => (value === null ? "–" : (rule.estimated ? "~" : "") + format(value));
const rules = new Table("rule-table", [
  { title: "on", value: (rule) => !isOff(rule.text), show: (rule) => (rule.adjustment ? "" : ruleBox(rule.text, "off")) },
  { title: "rule", value: (rule) => rule.text, show: (rule) => [html("code", {}, rule.text), html("div", {}, rule.words), note(rule.examples)] },
  figure("weight", (rule) => rule.weight),
  figure("importance", (rule) => rule.importance),
  figure("support", (rule) => rule.support, estimate(whole)),
  figure("confidence", (rule) => rule.confidence, estimate(fixed)),
  { title: "OK", value: (rule) => onRules.get(rule.text) === "accept", show: (rule) => (rule.adjustment ? "" : ruleBox(rule.text, "accept")) },
]);

const noRuleText = (one) => (one?.noRule ? `No rule: ${one.noRule}.` : "");
const remarkOn = (one) => noRuleText(one) || (one.mrr !== null ? "" : data.isTested ? "No MRR: it has no test fact."
  : "No MRR: it is no relation, another path restates it, or it has too few facts to hold out.");
const chosenRelation = () => data.relations[byId("relation").value];
const precisionTitle = hasTests ? "precision" : "already known";
const relations = new Table("relation-table", [
  { title: "relation", value: (one) => one.name, show: (one) => [one.name, note(remarkOn(one))] },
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

const views = {
  facts() {
    const inferred = sum(data.relations.filter((_, i) => isChosen(i)), inferredOf);
    const held = data.facts.filter((fact) => isChosen(fact.relation) && !fact.wasRejected).length;
    byId("facts-note").textContent = data.sample
      ? `${whole(data.facts.length)} drawn at random from ${counted(data.sample.among, "new fact")}.`
      : `${counted(inferred, "new fact")} with ${data.cutOffs}.` +
        (held < inferred ? ` These are the ${whole(held)} most probable, of each relation in turn.` : "");
    matching = found(data.facts.filter((fact) => isChosen(fact.relation)), (fact) => [...fact.ends, relationName(fact.relation)].join(" "));
    facts.draw(matching.filter(isWanted), noRuleText(chosenRelation()));
  },
  rules() {
    const unlisted = [...onRules.keys()].filter((text) => !listedTexts.has(text)).map(unlistedRule);
    matching = found([...unlisted, ...listedRules.filter((rule) => isChosen(rule.relation))], (rule) => `${rule.text} ${rule.words} ${rule.examples}`);
    rules.draw(matching, noRuleText(chosenRelation()));
  },
  quality() {
    const chosen = data.relations.filter((_, i) => isChosen(i)), points = curveOf(chosen);
    relations.draw(chosen);
    curve.draw(points);
    drawCurve(points, [["precision", precisionTitle, "#1f5fbf"], ["recall", "recall", "#b35900"]]);
  },
  check() {
    matching = found(data.findings, findingText);
    findings.draw(matching.filter(isWanted), data.findings.length ? "" : "Nothing was found.");
  },
};

const isUndecided = (row) => (view === "facts" ? !onFacts.has(keyOf(row)) : !decisionOn(row) && !row.byFacts);
const isWanted = (row) => !byId("undecided").checked || isUndecided(row);

function countRows() {
  const open = view === "rules" || view === "quality" ? "" : `, ${whole(matching.filter(isUndecided).length)} undecided`;
  byId("count").textContent = `${whole(matching.length)} ${byId("search").value.trim() ? "match" : "listed"}${open}`;
}

function show(name = view) {
  searches[view] = byId("search").value;
  byId("search").value = searches[name] ?? "";
  view = document.body.dataset.view = name;
  clearTimeout(searchTimer);
  searchTimer = null;
  for (const button of document.querySelectorAll("nav button")) {
    button.setAttribute("aria-pressed", button.dataset.view === view);
    byId(button.dataset.view).hidden = button.dataset.view !== view;
  }
  views[view]();
  tally();
  keepPlace();
}

function move(rows) {
  const next = facts.rows[facts.rows.indexOf(selected) + rows];
  if (!next && rows > 0) notify("This is the last fact of the list.");
  select(next ?? selected).querySelector(".link").focus({ preventScroll: true });
}

function onKey(event) {
  const typing = event.target.matches("#search, #target, select, textarea"), key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey || event.altKey || (typing && (key !== "ArrowDown" || event.target.id === "target"))) return;
  if (searchTimer) show();
  const onFact = view === "facts" && facts.rows.includes(selected) && {
    ArrowDown: () => move(typing ? 0 : 1),
    ArrowUp: () => move(-1),
    a: () => (move(0), decide("accept")),
    r: () => (move(0), decide("reject")),
    u: () => (move(0), decide(null)),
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
window.addEventListener("storage", (event) => event.key === STORED && (recall(), show()));
if (recall()) notify("Your earlier decisions on this page were kept by this browser, and are back.");
byId("target")?.addEventListener("input", () => (tally(), keepPlace()));
returnToPlace();
show();
