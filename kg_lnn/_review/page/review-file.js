// Writes and reads review files. A row is {decision, head, relation, tail, rule, sample, finding}.
const COLUMNS = ["decision", "head", "relation", "tail", "rule", "sample", "finding", "title"];
const DECISIONS = new Map(Object.entries({
  accept: "accept", accepted: "accept", yes: "accept", y: "accept", true: "accept",
  reject: "reject", rejected: "reject", no: "reject", n: "reject", false: "reject",
  confirm: "confirm", confirmed: "confirm", dismiss: "dismiss", dismissed: "dismiss",
  off: "off", on: "on", "": "",
}));
// A spreadsheet would run a cell that begins with one of these signs as a formula.
const FORMULA = /^'*[=+\-@\t\r]/;
const MOST_TITLE_ROWS = 20;

function reviewText(rows) {
  const cell = (text = "") => `"${(FORMULA.test(text) ? "'" + text : text).replaceAll('"', '""')}"`;
  return [COLUMNS.join(","), ...rows.map((row) => COLUMNS.map((column) => cell(row[column])).join(",")), ""].join("\r\n");
}

function cellsOf(text, separator) {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${separator}\\r\\n]*))([${separator}]|\\r\\n?|\\n|$)`, "g");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    const value = plain?.trim() ?? quoted.replaceAll('""', '"');
    rows.at(-1).push(FORMULA.test(value) ? value.replace(/^'/, "") : value);
    if (end !== separator) rows.push([]);
  }
  return rows.filter((cells) => cells.some(Boolean));
}

// Two stray quotes make one cell of the rows between them.
function checkQuotes(cells, separator) {
  const widths = cells.flatMap((cell) => cell.split(/[\r\n]/).slice(1)).map((line) => line.split(new RegExp(`[${separator}](?! )`)).length);
  if (widths.some((width) => width >= Math.max(3, cells.length))) throw new Error("a quoted cell runs over what look like rows; remove the stray quote");
}

// Throws an Error that names the cause if the text is no review file.
function reviewRows(text) {
  const lower = (cells) => cells.map((cell) => cell.trim().toLowerCase());
  const isHeader = (names) =>
    names.includes("decision") && (names.includes("rule") || names.includes("finding") || COLUMNS.slice(1, 4).every((name) => names.includes(name)));
  for (const separator of "\t,;|") {
    const lines = cellsOf(text, separator), first = lines.slice(0, MOST_TITLE_ROWS).map(lower).findIndex(isHeader);
    if (first < 0) continue;
    const header = lower(lines[first]);
    const isComment = (cells) => cells[0].startsWith("# ") && !DECISIONS.get(lower(cells)[header.indexOf("decision")]);
    for (const cells of lines) checkQuotes(cells, separator);
    return lines.slice(first + 1).filter((cells) => !isHeader(lower(cells)) && !isComment(cells)).map((cells) =>
      checkedRow(Object.fromEntries(COLUMNS.map((name) => [name, cells[header.indexOf(name)] ?? ""]))));
  }
  throw new Error("a review file needs the header decision, head, relation, tail, rule");
}

function checkedRow(row) {
  const decision = DECISIONS.get(row.decision.trim().toLowerCase());
  if (decision === undefined) throw new Error(`a decision must be accept, reject, confirm, dismiss, off or empty, not "${row.decision}"`);
  if (["confirm", "dismiss"].includes(decision)) {
    if (!/^(\s*f[0-9a-f]{10})+\s*$/i.test(row.finding)) throw new Error(`"${decision}" needs an id in the column "finding"`);
    return { ...row, decision };
  }
  if (row.finding && ["accept", "reject"].includes(decision)) throw new Error(`"${row.decision}" may mean the finding or its fact; write confirm or dismiss`);
  if (decision === "off" && !row.rule) throw new Error('"off" needs a rule');
  if (row.rule && !row.head && !row.tail) return { ...row, decision: decision === "reject" ? "off" : decision };
  if (["accept", "reject"].includes(decision) && !(row.head && row.relation && row.tail)) {
    throw new Error(`"${decision}" needs a head, a relation and a tail`);
  }
  return { ...row, decision };
}
