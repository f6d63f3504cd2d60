// What a judged sample supports. These are the steps of binomial.py, with its constants, and a test holds the two equal.

// The chance of so few wrong facts, if each were right with the chance `precision`.
function tail(wrong, drawn, precision) {
  let logTerm = drawn * Math.log(precision), chance = 0;
  for (let k = 0; k <= wrong; k++) {
    chance += Math.exp(logTerm);
    logTerm += Math.log(((drawn - k) / (k + 1)) * ((1 - precision) / precision));
  }
  return chance;
}

// `ranks` has for each judged fact how many new facts are more confident. Returns the last rank that passes, or null.
function lastRank(ranks, areRight, precision) {
  const { risk: allRisk, starts } = data.sample, share = allRisk / starts.length, tests = [];
  let wrong = 0;
  ranks.map((rank, i) => [rank, areRight[i]]).sort((a, b) => a[0] - b[0]).forEach(([rank, isRight], i) => {
    if (tests.at(-1)?.rank === rank) tests.pop();
    tests.push({ rank, drawn: i + 1, wrong: (wrong += !isRight), given: 0 });
  });
  for (const start of tests.length ? starts : []) {
    (tests.find(({ drawn }) => drawn >= start * ranks.length && precision ** drawn <= share) ?? tests.at(-1)).given += share;
  }
  let last = null, risk = 0;
  for (const test of tests) {
    risk += test.given;
    if (risk && tail(test.wrong, test.drawn, precision) <= risk) last = test.rank;
    else risk = 0;
  }
  return last;
}

function judgedLength(areJudged) {
  let lead = 0, best = 0, length = 0;
  areJudged.forEach((isJudged, i) => {
    lead += isJudged ? 1 : -1;
    if (lead > best) [best, length] = [lead, i + 1];
  });
  return length;
}

function moreNeeded(ranks, areRight, precision) {
  for (let more = 1; areRight.length + more <= ranks.length; more += 1 + Math.floor(more / data.sample.stride)) {
    if (lastRank(ranks.slice(0, areRight.length + more), [...areRight, ...Array(more).fill(true)], precision) !== null) return more;
  }
  return null;
}

// Why the command would refuse the saved file, whatever its decisions.
function spoiled() {
  const parts = (mark) => mark.toLowerCase().split(":"), [, model, ...own] = parts(data.sample.mark);
  const drawOf = ([seed, confidence, , probability]) => [seed, confidence, probability].map((part) => Number(part ?? 0)).join();
  if ([...marks].map(parts).some(([, other, ...rest]) => other === model && drawOf(rest) !== drawOf(own))) {
    return "a file that you loaded holds a sample with another seed or cut-off. Delete that row from the saved file";
  }
  const texts = new Set([...onRules.keys(), ...data.rulesOff]);
  return [...texts].some((text) => isOff(text) !== data.rulesOff.includes(text)) &&
    "it was drawn with other rules off. Take that change back, or draw again with kg-lnn sample --review";
}

function sampleVerdict() {
  const precision = byId("target").valueAsNumber, { ranks, among } = data.sample, why = spoiled();
  if (why) return `This sample supports no precision, since ${why}.`;
  if (!(precision > 0 && precision < 1)) return "Give a target precision above 0 and below 1.";
  const decisions = data.facts.map((fact) => onFacts.get(keyOf(fact))), sample = decisions.slice(0, judgedLength(decisions));
  const areRight = sample.map((one) => one === "accept"), skipped = sample.filter((one) => !one).length;
  const last = lastRank(ranks.slice(0, sample.length), areRight, precision), next = decisions.findIndex((one) => !one) + 1;
  const counts = sample.length
    ? `${whole(sum(areRight, Number))} of the first ${whole(sample.length)} are right` + (skipped ? `; ${whole(skipped)} passed over count as wrong. ` : ". ")
    : "Judge from the top. ";
  if (last !== null) {
    const written = Math.min(among, ...ranks.slice(0, sample.length).filter((rank) => rank > last));
    return `${counts}You can stop: that supports ${precision} for ` + (written < among ? `the ${whole(written)} most confident of` : "all") +
      ` ${counted(among, "fact")}. Save, and give the file to infer or enrich with --precision ${precision}.`;
  }
  const more = moreNeeded(ranks, areRight, precision);
  return counts + (more === null
    ? `This sample cannot show ${precision}${next ? ", even if the rest is right" : ""}. Lower the target, or draw a larger one.`
    : `Go on at #${next}: ${precision} takes ${whole(more)} more, if all are right.`);
}
