// The counts by confidence, and the precision of a sample.
const hasTests = data.relations.some((one) => one.test);
const shareOf = (part, all) => (all ? part / all : null);
const inferredOf = (relation) => relation.inferred[data.confidences.indexOf(data.minConfidence)];

// Without test facts, the graph's own stand in for them.
function curveOf(relations) {
  const tested = relations.filter((one) => one.test);
  return data.confidences.map((least, i) => {
    const [inferred, right, known] = ["inferred", "right", "known"].map((key) => sum(relations, (one) => one[key][i]));
    const judged = sum(tested, (one) => one.inferred[i]);
    return hasTests
      ? { least, inferred, judged, precision: shareOf(right, judged), recall: shareOf(right, sum(tested, (one) => one.test)) }
      : { least, inferred, precision: shareOf(known, known + inferred), recall: shareOf(known, sum(relations, (one) => one.stored)) };
  });
}

function drawCurve(curve, series) {
  const low = curve[0].least, high = curve.at(-1).least;
  const x = (least) => 44 + ((least - low) / (high - low)) * 280, y = (share) => 180 - share * 150;
  const grid = [0, 0.5, 1].flatMap((share) => [
    svg("path", { class: "grid", d: `M44 ${y(share)}H324` }), svg("text", { x: 18, y: y(share) + 4 }, fixed(share))]);
  const ticks = [0.3, 0.5, 0.7, 0.9].map((least) => svg("text", { x: x(least), y: 198 }, String(least)));
  const lines = series.flatMap(([key, title, colour], i) => {
    const points = curve.filter((point) => point[key] !== null).map((point) => [x(point.least), y(point[key])]);
    return [
      svg("polyline", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 2 }),
      ...points.map(([cx, cy]) => svg("circle", { cx, cy, r: 3, fill: colour })),
      svg("text", { x: 120 + 130 * i, y: 14, style: `fill:${colour};font-weight:600` }, title)];
  });
  const axis = svg("text", { x: 184, y: 216 }, "minimum confidence");
  byId("curve").replaceChildren(
    svg("svg", { viewBox: "0 0 340 224", role: "img", "aria-label": "A plot of the table below" }, grid, ticks, axis, lines));
}

// Clopper and Pearson's bound: the precision at which at least `right` of `judged` has a chance of 2.5%.
function lowerBound(right, judged) {
  let low = 0, high = right / judged;
  for (let halving = 0; halving < 30 && right; halving++) {
    const p = (low + high) / 2;
    let logTerm = judged * Math.log(p), chance = 0;
    for (let k = judged; k >= right; k--) {
      chance += Math.exp(logTerm);
      logTerm += Math.log((k / (judged - k + 1)) * ((1 - p) / p));
    }
    if (chance < 0.025) low = p;
    else high = p;
  }
  return low;
}

// As for --precision, a fact that was passed over counts as wrong.
function samplePrecision(decisions) {
  const sample = decisions.slice(0, decisions.findLastIndex(Boolean) + 1), size = sample.length;
  if (!size) return "Judge the facts from the top to see their precision.";
  const right = sample.filter((one) => one === "accept").length, skipped = sample.filter((one) => !one).length;
  const low = Math.floor(100 * lowerBound(right, size)) / 100, high = Math.ceil(100 - 100 * lowerBound(size - right, size)) / 100;
  return `Precision ${fixed(right / size)}, with a 95% interval from ${fixed(low)} to ${fixed(high)}: ` +
    `${whole(right)} of the first ${whole(size)} are right.` + (skipped ? ` ${whole(skipped)} that you passed over count as wrong.` : "");
}
