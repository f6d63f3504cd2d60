// The counts by confidence.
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
