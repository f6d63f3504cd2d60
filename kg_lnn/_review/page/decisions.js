// The reviewer's decisions: kept in the browser as they are made, saved to a file and loaded from one.
const keyOf = (fact) => JSON.stringify(fact.key);
// An editor may compose accents anew or change spaces, and nobody sees the difference.
const loosely = (names) => JSON.stringify(names.map((name) => name.normalize("NFC").replace(/\s+/g, " ").trim()));
const shownKeys = new Map([...data.facts.map((fact) => [loosely(fact.key), keyOf(fact)]), ...data.facts.map((fact) => [keyOf(fact), keyOf(fact)])]);
const onFacts = new Map(data.decisions.map(([decision, ...key]) => [JSON.stringify(key), decision]));
const onRules = new Map([...data.rulesOn.map((text) => [text, "on"]), ...data.rulesOff.map((text) => [text, "off"]),
  ...data.rulesAccepted.map((text) => [text, "accept"])]);
const marks = new Set(data.marks);
const STORED = `kg-lnn review ${data.id}`;
const isOff = (text) => onRules.get(text) === "off";

function decisionText() {
  const factRow = (key, sample) => {
    const [head, relation, tail] = JSON.parse(key);
    return { decision: onFacts.get(key), head, relation, tail, sample };
  };
  const drawn = new Set(data.sample ? data.facts.map(keyOf) : []);
  return reviewText([
    ...[...drawn].map((key) => factRow(key, data.sample.mark)),
    ...[...onFacts.keys()].filter((key) => !drawn.has(key)).map((key) => factRow(key)),
    ...[...onRules].map(([rule, decision]) => ({ decision, rule })),
    ...[...marks].map((sample) => ({ sample }))]);
}
const decisionsAtFirst = decisionText();
let savedText = decisionsAtFirst;
const isSaved = () => decisionText() === savedText;

// Returns how many rows were passed over, because the page has another decision of its own and `keepOwn` is set.
function takeRows(rows, keepOwn) {
  const atFirst = new Map(data.decisions.map(([decision, ...key]) => [JSON.stringify(key), decision]));
  let passedOver = 0;
  for (const { decision, head, relation, tail, rule, sample } of rows) {
    const typed = JSON.stringify([head, relation, tail]);
    const key = shownKeys.get(typed) ?? shownKeys.get(loosely([head, relation, tail])) ?? typed, own = onFacts.get(key);
    if (sample.startsWith("draw:") && sample !== data.sample?.mark) marks.add(sample);
    if (decision === "off" || decision === "on" || (decision && !head)) onRules.set(rule, decision);
    else if (decision && keepOwn && own && own !== decision && own !== atFirst.get(key)) passedOver += 1;
    else if (decision) onFacts.set(key, decision);
  }
  onRules.delete("");
  return passedOver;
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
    for (const decided of [onFacts, onRules]) decided.clear();
    takeRows(rows, false);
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
  byId("tally").textContent = `${count(onFacts, "accept")} accepted, ${count(onFacts, "reject")} rejected, ` +
    `${counted(count(onRules, "off"), "rule")} off${isSaved() ? "" : " (not saved)"}`;
  const isStale = decisionText() !== decisionsAtFirst;
  for (const warning of document.querySelectorAll(".stale")) warning.hidden = !isStale;
  if (data.sample) byId("precision").textContent = samplePrecision(data.facts.map((fact) => onFacts.get(keyOf(fact))));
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
    const wasUntouched = decisionText() === decisionsAtFirst, passedOver = takeRows(rows, true);
    if (wasUntouched) savedText = decisionText();
    changed();
    notify(`Loaded ${counted(rows.filter((row) => row.decision).length, "decision")} from ${file.name}.`,
      passedOver ? ` On ${counted(passedOver, "fact")} you have decided otherwise here, and that stays.` : "");
  } catch (error) {
    notify(`${file.name} was not loaded: ${error instanceof TypeError ? "it is not UTF-8 text" : error.message}.`);
  }
}
