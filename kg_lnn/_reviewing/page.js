"use strict";
// Names reach the page only as text nodes and attribute values, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ROWS_AT_ONCE = 100;
const decisions = new Map(data.decisions.map(([decision, ...key]) => [JSON.stringify(key), decision]));
const rulesOff = new Set(data.rulesOff);
let unsaved = false;

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}
const html = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
const fixed = (value) => (value === null ? "–" : value.toFixed(2));
const whole = (value) => value.toLocaleString("en");
const relationName = (index) => data.relations[index].name;

// A column is {title, value, show, figure}, and `value` sorts it. Returns a function that redraws the table.
function table(id, rows, columns, { keep = () => true, sortedBy = null } = {}) {
  let descending = true, shown = ROWS_AT_ONCE;
  function sortBy(index) {
    descending = sortedBy === index ? !descending : Boolean(columns[index].figure);
    sortedBy = index;
    draw();
    byId(id).querySelectorAll("th button")[index].focus();
  }
  function showMore() {
    shown += ROWS_AT_ONCE;
    draw(shown);
    byId(id).querySelector("tbody").rows[shown - ROWS_AT_ONCE].querySelector("button, input")?.focus();
  }
  function draw(count = ROWS_AT_ONCE) {
    shown = count;
    const kept = rows.filter(keep);
    if (sortedBy !== null) {
      const value = columns[sortedBy].value;
      kept.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * (descending ? -1 : 1));
    }
    const kind = (column) => ({ class: column.figure ? "figure" : "" });
    const order = (index) => (index !== sortedBy ? "none" : descending ? "descending" : "ascending");
    const titles = columns.map((column, index) =>
      html("th", { ...kind(column), "aria-sort": order(index) }, html("button", { click: () => sortBy(index) }, column.title)));
    const body = kept.slice(0, shown).map((row) =>
      html("tr", {}, columns.map((column) => html("td", kind(column), (column.show ?? column.value)(row)))));
    byId(id).replaceChildren(html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, body)));
    if (!kept.length) byId(id).append(html("p", { class: "note" }, "Nothing to show."));
    if (kept.length > shown) {
      byId(id).append(html("button", { class: "more", click: showMore }, `Show more (${whole(kept.length - shown)} left)`));
    }
  }
  return draw;
}

function matches(relation, text) {
  const chosen = byId("relation").value;
  if (chosen !== "" && Number(chosen) !== relation) return false;
  return byId("search").value.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}

function tally(changed) {
  unsaved = changed;
  const count = (kind) => [...decisions.values()].filter((decision) => decision === kind).length;
  byId("tally").textContent =
    `${count("accept")} accepted, ${count("reject")} rejected, ${rulesOff.size} rules off${unsaved ? " (not saved)" : ""}`;
}

function decisionButtons(fact) {
  const key = JSON.stringify(fact.key);
  const buttons = [["accept", "Accept"], ["reject", "Reject"]].map(([kind, title]) =>
    html("button", { class: kind, click: () => decide(kind) }, title));
  const mark = () => buttons.forEach((button) => button.setAttribute("aria-pressed", decisions.get(key) === button.className));
  function decide(kind) {
    if (decisions.get(key) === kind) decisions.delete(key);
    else decisions.set(key, kind);
    mark();
    tally(true);
  }
  mark();
  return buttons;
}

function ruleSwitch(text) {
  const toggle = () => {
    if (!rulesOff.delete(text)) rulesOff.add(text);
    tally(true);
  };
  const box = html("input", { type: "checkbox", "aria-label": `Use ${text}`, change: toggle });
  box.checked = !rulesOff.has(text);
  return box;
}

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
  const width = 640, margin = width / (2 * nodes.length), gap = (width - 2 * margin) / steps.length, y = 26;
  function label(text, x, top, kind) {
    const room = Math.floor(gap / 7);
    const short = text.length <= room ? text : `${text.slice(0, room / 3)}…${text.slice(-Math.floor((2 * room) / 3))}`;
    return svg("text", { x, y: top, class: kind }, short, svg("title", {}, text));
  }
  const edges = steps.flatMap(({ relation, backwards }, i) => {
    const left = margin + i * gap + 9, right = left + gap - 18;
    const [tip, back] = backwards ? [left, 8] : [right, -8];
    const arrow = svg("path", { class: "edge", d: `M${left} ${y}H${right}M${tip} ${y}l${back} -3.5v7z` });
    return [arrow, label(relation, (left + right) / 2, y - 9, "relation")];
  });
  const dots = nodes.flatMap((node, i) => {
    const isEnd = node.key === fact.key[0] || node.key === fact.key[2];
    const dot = svg("circle", { cx: margin + i * gap, cy: y, r: 6, class: isEnd ? "end" : "node" });
    return [dot, label(node.label, margin + i * gap, y + 23, "")];
  });
  const description = nodes.map((node) => node.label).join(" to ");
  return svg("svg", { viewBox: `0 0 ${width} 56`, role: "img", "aria-label": description }, edges, dots);
}

function explain(fact, row) {
  document.querySelector("tr.open")?.classList.remove("open");
  row.classList.add("open");
  const adds = (value) => html("span", { class: value < 0 ? "adds against" : "adds" }, (value < 0 ? "−" : "+") + fixed(Math.abs(value)));
  const reasons = fact.rules.map((rule) =>
    html("div", { class: "reason" }, adds(rule.adds), html("code", {}, rule.text),
      html("span", { class: "note" }, rule.count > 1 ? ` holds ${whole(rule.count)} times` : ""),
      walksOf(rule.path, fact.key[0]).map((walk) => drawWalk(walk, fact))));
  const rest = fact.rules.reduce((left, rule) => left - rule.adds, fact.score);
  byId("why").replaceChildren(
    html("h2", {}, `${relationName(fact.relation)}(${fact.ends.join(", ")})`),
    html("p", { class: "note" }, `Confidence ${fixed(fact.confidence)}, from a score of ${fixed(fact.score)}:`),
    ...reasons,
    html("div", { class: "reason" }, adds(rest), "the bias and all other rules"));
}

function drawCurve(series) {
  const x = (confidence) => 50 + ((confidence - 0.3) / 0.6) * 500, y = (share) => 230 - share * 200;
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    svg("path", { class: "grid", d: `M50 ${y(share)}H550` }), svg("text", { x: 24, y: y(share) + 4 }, fixed(share))]);
  const ticks = data.curve.map((point) => svg("text", { x: x(point.min_confidence), y: 248 }, String(point.min_confidence)));
  const lines = series.flatMap(([key, title, colour], i) => {
    const points = data.curve.filter((point) => point[key] !== null).map((point) => [x(point.min_confidence), y(point[key])]);
    return [
      svg("polyline", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 2 }),
      ...points.map(([cx, cy]) => svg("circle", { cx, cy, r: 3, fill: colour })),
      svg("text", { x: 220 + 160 * i, y: 14, style: `fill:${colour};font-weight:600` }, title)];
  });
  const axis = svg("text", { x: 300, y: 266 }, "minimum confidence");
  byId("curve").append(svg("svg", { viewBox: "0 0 570 276", role: "img", "aria-label": "A plot of the table below" }, grid, ticks, axis, lines));
}

function save() {
  // A spreadsheet would run a cell that begins with one of these signs as a formula.
  const cell = (text) => `"${(/^'*[=+\-@\t\r]/.test(text) ? "'" + text : text).replaceAll('"', '""')}"`;
  const rows = [
    ...[...decisions].map(([key, decision]) => [decision, ...JSON.parse(key), ""]),
    ...[...rulesOff].map((text) => ["off", "", "", "", text])];
  const lines = ["decision,head,relation,tail,rule", ...rows.map((row) => row.map(cell).join(","))];
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "review.csv" }).click();
  tally(false);
}

const figure = (title, value, format = fixed) => ({ title, value, show: (row) => format(value(row), row), figure: true });
const openRow = (fact) => (event) => explain(fact, event.target.closest("tr"));
const estimate = (format) => (value, rule) => (rule.estimated ? "~" : "") + format(value);
const rules = data.rules.map(([relation, text, weight, importance, support, confidence, estimated, examples]) =>
  ({ relation, text, weight, importance, support, confidence, estimated, examples }));
const precisionTitle = data.tested ? "precision" : "already known";

const views = {
  facts: table("fact-table", data.facts, [
    { title: "head", value: (fact) => fact.ends[0],
      show: (fact) => html("button", { class: "link", click: openRow(fact) }, fact.ends[0]) },
    { title: "relation", value: (fact) => relationName(fact.relation) },
    { title: "tail", value: (fact) => fact.ends[1] },
    figure("confidence", (fact) => fact.confidence),
    { title: "decision", value: (fact) => decisions.get(JSON.stringify(fact.key)) ?? "", show: decisionButtons, figure: true },
  ], { keep: (fact) => matches(fact.relation, [...fact.ends, ...fact.key].join(" ")), sortedBy: 3 }),
  rules: table("rule-table", rules, [
    { title: "on", value: (rule) => !rulesOff.has(rule.text), show: (rule) => ruleSwitch(rule.text) },
    { title: "rule", value: (rule) => rule.text, show: (rule) => [html("code", {}, rule.text),
      html("div", { class: "note" }, rule.examples.map((ends) => `(${ends.join(", ")})`).join("  "))] },
    figure("weight", (rule) => rule.weight),
    figure("importance", (rule) => rule.importance),
    figure("support", (rule) => rule.support, estimate(whole)),
    figure("confidence", (rule) => rule.confidence, estimate(fixed)),
  ], { keep: (rule) => matches(rule.relation, rule.text) }),
  quality: table("relation-table", data.relations, [
    { title: "relation", value: (one) => one.name,
      show: (one) => [one.name, html("div", { class: "note" }, one.noRule ? `No rule: ${one.noRule}.` : "")] },
    figure("facts", (one) => one.facts, whole),
    figure("MRR", (one) => one.mrr),
    figure("inferred", (one) => one.inferred, whole),
  ], { keep: (one) => matches(data.relations.indexOf(one), one.name), sortedBy: 1 }),
};
let view = "facts";

function show(name) {
  view = name;
  for (const button of document.querySelectorAll("nav button")) {
    button.setAttribute("aria-pressed", button.dataset.view === view);
    byId(button.dataset.view).hidden = button.dataset.view !== view;
  }
  views[view]();
  if (view !== "facts") return;
  byId("why").replaceChildren(html("p", { class: "note" }, "Choose a fact to see why it was inferred."));
  document.querySelector("#fact-table .link")?.click();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const typing = event.target === byId("search"), row = view === "facts" && document.querySelector("tr.open");
  if (typing && event.key !== "ArrowDown") return;
  const actions = {
    "/": () => byId("search").focus(),
    ArrowDown: row && (() => (typing ? row : row.nextElementSibling)?.querySelector(".link").focus()),
    ArrowUp: row && (() => row.previousElementSibling?.querySelector(".link").focus()),
    a: row && (() => row.querySelector(".accept").click()),
    r: row && (() => row.querySelector(".reject").click()),
  };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
}

const inferred = data.relations.reduce((sum, one) => sum + one.inferred, 0);
byId("facts-note").textContent = `${whole(inferred)} facts reach a confidence of ${data.minConfidence}.` +
  (data.facts.length < inferred ? ` These are the most confident of each relation, ${whole(data.facts.length)} in all.` : "");
byId("relation").append(...data.relations.map((one, index) => html("option", { value: index }, one.name)));
for (const id of ["search", "relation"]) byId(id).addEventListener("input", () => show(view));
for (const button of document.querySelectorAll("nav button")) button.addEventListener("click", () => show(button.dataset.view));
// Focus on a row's own buttons opens that row, so that a key never acts on another fact.
byId("fact-table").addEventListener("focusin", (event) => event.target.closest("tbody tr:not(.open)")?.querySelector(".link").click());
byId("save").addEventListener("click", save);
document.addEventListener("keydown", onKey);
window.addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
drawCurve([["precision", precisionTitle, "#1f5fbf"], ["recall", "recall", "#b35900"]]);
table("curve-table", data.curve, [
  figure("minimum confidence", (point) => point.min_confidence),
  figure("inferred", (point) => point.inferred, whole),
  figure(precisionTitle, (point) => point.precision),
  figure("recall", (point) => point.recall),
])();
tally(false);
show("facts");
