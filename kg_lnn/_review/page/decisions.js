// The reviewer's decisions: kept in the browser as they are made, saved to a file and loaded from one.
const keyOf = (fact) => JSON.stringify(fact.key);
// An editor may compose accents anew or change spaces, and nobody sees the difference.
const loosely = (names) => JSON.stringify(names.map((name) => name.normalize("NFC").replace(/\s+/g, " ").trim()));
const shownKeys = new Map([...data.facts.map((fact) => [loosely(fact.key), keyOf(fact)]), ...data.facts.map((fact) => [keyOf(fact), keyOf(fact)])]);
const onFacts = new Map(data.decisions.map(([decision, ...key]) => [JSON.stringify(key), decision]));
const onRules = new Map([...data.rulesOn.map((text) => [text, "on"]), ...data.rulesOff.map((text) => [text, "off"]),
  ...data.rulesAccepted.map((text) => [text, "accept"])]);
const onFindings = new Map(Object.entries(data.findingDecisions));
const marks = new Set(data.marks);
const STORED = `kg-lnn review ${data.id}`;
const isOff = (text) => onRules.get(text) === "off";

function decisionText() {
  const factRow = (key, sample) => {
    const [head, relation, tail] = JSON.parse(key);
    return { decision: onFacts.get(key), head, relation, tail, sample };
  };
  const decided = data.findings.filter((one) => one.id.split(" ").every((mark) => onFindings.has(mark)));
  const listed = new Set(decided.flatMap((one) => one.id.split(" ")));
  const drawn = new Set(data.sample ? data.facts.map(keyOf) : []);
  return reviewText([
    ...[...drawn].map((key) => factRow(key, data.sample.mark)),
    ...[...onFacts.keys()].filter((key) => !drawn.has(key)).map((key) => factRow(key)),
    ...[...onRules].map(([rule, decision]) => ({ decision, rule })),
    ...decided.map((one) => ({ decision: onFindings.get(one.id.split(" ")[0]), finding: one.id, title: one.title })),
    ...[...onFindings].filter(([mark]) => !listed.has(mark)).map(([finding, decision]) => ({ decision, finding })),
    ...[...marks].map((sample) => ({ sample }))]);
}
const decisionsAtFirst = decisionText();
let savedText = decisionsAtFirst;
const isSaved = () => decisionText() === savedText;

const factKey = (names) => shownKeys.get(JSON.stringify(names)) ?? shownKeys.get(loosely(names)) ?? JSON.stringify(names);

// Returns the decisions that the rows changed, each as its map, its key and what it was.
function takeRows(rows) {
  const changes = [];
  function take(decided, key, decision) {
    if (decided.has(key) && decided.get(key) !== decision) changes.push([decided, key, decided.get(key)]);
    decided.set(key, decision);
  }
  for (const { decision, head, relation, tail, rule, sample, finding } of rows) {
    if (sample.startsWith("draw:") && sample !== data.sample?.mark) marks.add(sample);
    if (decision === "confirm" || decision === "dismiss") finding.toLowerCase().match(/\S+/g).forEach((mark) => take(onFindings, mark, decision));
    else if (decision === "off" || decision === "on" || (decision && !head)) take(onRules, rule, decision);
    else if (decision) take(onFacts, factKey([head, relation, tail]), decision);
  }
  onRules.delete("");
  return changes;
}

function subjectText(decided, key) {
  if (decided !== onFacts) return data.findings.find((one) => one.id.includes(key))?.title ?? key;
  const fact = data.facts.find((one) => keyOf(one) === key), [head, relation, tail] = JSON.parse(key);
  return fact ? `${relationName(fact.relation)}(${fact.ends.join(", ")})` : `${relation}(${head}, ${tail})`;
}

// A browser may refuse storage. The warning on leaving the page then has to do.
function remember() {
  try {
    localStorage.setItem(STORED, JSON.stringify({ text: decisionText(), isSaved: isSaved() }));
  } catch {}
}

function recall() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORED)), rows = reviewRows(stored.text);
    for (const decided of [onFacts, onRules, onFindings]) decided.clear();
    takeRows(rows);
    if (stored.isSaved) savedText = decisionText();
    return decisionText() !== decisionsAtFirst;
  } catch {
    return false;
  }
}

function changed() {
  remember();
  tally();
}

function tally() {
  const count = (decided, kind) => [...decided.values()].filter((decision) => decision === kind).length;
  const [off, judged] = [count(onRules, "off"), data.findings.filter(decisionOn).length];
  byId("tally").textContent = `${isSaved() ? "" : "(not saved) "}${count(onFacts, "accept")} accepted, ${count(onFacts, "reject")} rejected` +
    (off ? `, ${counted(off, "rule")} off` : "") + (judged ? `, ${counted(judged, "finding")}` : "");
  const isStale = decisionText() !== decisionsAtFirst;
  for (const warning of document.querySelectorAll(".stale")) warning.hidden = !isStale;
  if (data.sample) byId("precision").textContent = sampleVerdict();
  countRows();
}

// Buttons of which one may be pressed. The second click of a double click would take the first one back.
function decisionButtons(kinds, current, set) {
  const buttons = kinds.map((kind) => html("button", { class: kind, click: ({ detail }) => detail > 1 || decide(kind === current() ? null : kind) },
    kind[0].toUpperCase() + kind.slice(1)));
  const mark = () => buttons.forEach((button) => button.setAttribute("aria-pressed", button.className === current()));
  const decide = (decision) => (set(decision), mark(), changed());
  mark();
  return Object.assign(html("span", { class: "decisions" }, buttons), { decide });
}

// A page is not told whether a download went through, so only the reviewer can say that the work is saved.
function save() {
  const text = decisionText(), file = new Blob(["\ufeff", text], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "review.csv" }).click();
  function confirm() {
    savedText = text;
    changed();
    byId("notice").replaceChildren();
  }
  const showText = () => notify("Copy this into a file named review.csv. ", html("button", { click: confirm }, "I have the file"),
    html("textarea", { readonly: "", "aria-label": "The review file", focus: (event) => event.target.select() }, text));
  notify("Did review.csv arrive among your downloads? ", html("button", { click: confirm }, "I have the file"), " ",
    html("button", { click: showText }, "No, show it as text"));
}

async function load(file) {
  try {
    const rows = reviewRows(new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()));
    const wasUntouched = decisionText() === decisionsAtFirst, changes = takeRows(rows), decided = rows.filter((row) => row.decision);
    if (wasUntouched) savedText = decisionText();
    changed();
    const isShown = ({ head, relation, tail, rule, finding }) => (finding ? data.findings.some((one) => one.id.includes(finding.slice(0, 11).toLowerCase()))
      : head ? shownKeys.has(factKey([head, relation, tail])) : listedTexts.has(rule));
    const strangers = decided.filter((row) => !isShown(row)), names = [...new Set(changes.map((change) => subjectText(...change)))];
    function keepMine() {
      for (const [own, key, decision] of changes) own.set(key, decision);
      byId("notice").replaceChildren();
      changed();
      show();
    }
    notify(`Loaded ${counted(decided.length, "decision")} from ${file.name}.`,
      strangers.length ? ` Nothing on this page matches ${whole(strangers.length)} of them, such as ` +
        `${[strangers[0].head, strangers[0].relation, strangers[0].tail].join(" ").trim() || strangers[0].finding || strangers[0].rule}; they are kept in what you save.` : "",
      ...(names.length ? [` It changes your decision on ${names.slice(0, 5).join("; ")}${names[5] ? ` and ${whole(names.length - 5)} more` : ""}. `,
        html("button", { click: keepMine }, "Keep mine")] : []));
  } catch (error) {
    notify(`${file.name} was not loaded: ${error instanceof TypeError ? "it is not UTF-8 text" : error.message}.`);
  }
}
