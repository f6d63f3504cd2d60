// The findings of check. One has a mark for each of its violations, and a decision on it is one on them all.
const marksOf = (finding) => finding.id.split(" ");
const decisionOn = (finding) => (marksOf(finding).every((mark) => onFindings.has(mark)) ? onFindings.get(marksOf(finding)[0]) : undefined);
const findingText = (one) => [one.title, ...one.facts, ...one.reasons.flat(), ...one.nodes].join(" ");

function drawFinding(one) {
  const fact = (text) => {
    const [plain, doubt] = text.split(/ {2}<- (?=doubt this most$)/);
    return html("li", {}, plain, doubt ? html("b", {}, ` ← ${doubt}`) : "");
  };
  return [
    html("h2", {}, one.title),
    html("ul", {}, one.facts.map(fact)),
    ...one.reasons.map(([words, rule]) => html("div", {}, words, " ", html("code", { class: "note" }, rule))),
    note(`Nodes: ${one.nodes.join("; ")}`),
    one.byFacts ? note(`A decision on one of its facts has ${one.byFacts}ed it.`) : ""];
}

const findings = new Table("finding-table", [
  { title: "finding", value: (one) => one.title, show: drawFinding },
  { title: "decision", value: (one) => decisionOn(one) ?? "", figure: true, show: (one) =>
    decisionButtons(["confirm", "dismiss"], () => decisionOn(one), (decision) => {
      for (const mark of marksOf(one)) decision ? onFindings.set(mark, decision) : onFindings.delete(mark);
    }) },
]);
