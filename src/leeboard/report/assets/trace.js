// A trace: the error of each layer, and for one layer its values against the reference's.

const TRACE_VERDICTS = {
  equal: ["good", "equal"],
  close: ["good", "within float noise"],
  tie: ["note", "rounding tie"],
  inherited: ["warning", "inherited"],
  fault: ["error", "starts here"],
  "not-compared": ["benign", "not compared"],
};
const BINS = 30;
const TENSORS = DATA.tensors;
const toneOf = (tensor) => TRACE_VERDICTS[tensor.verdict][0];
const verdictChip = (tensor) => el(`span.chip.${toneOf(tensor)}`, {}, TRACE_VERDICTS[tensor.verdict][1]);
const percent = (share) => `${formatNumber(100 * share)}%`;
const decibels = ({ snr_db: ratio }) => (ratio === null ? "–" : `${formatNumber(ratio)} dB`);
const firstFault = TENSORS.find((tensor) => tensor.verdict === "fault");

function traceVerdict() {
  const count = (verdict) => TENSORS.filter((tensor) => tensor.verdict === verdict).length;
  const compared = TENSORS.length - count("not-compared");
  const broken = DATA.stages.find((stage) => stage.passed === false);
  const stages = DATA.stages.map(({ name, passed, note }) => {
    const [tone, mark] = passed === null ? ["benign", "not run:"] : passed ? ["good", "✓"] : ["error", "✕"];
    return el("span", {}, el(`span.chip.${tone}`, {}, `${mark} ${name}`), note);
  });
  const legend = stages.length > 0 && el("p.legend", { id: "stages" }, stages);
  const summary = el("p", {}, `${compared} of ${plural(TENSORS.length, "tensor")} compared; ${count("tie") || "none"} with rounding ties.`);
  if (firstFault) return banner("error", `The first divergence is at ${firstFault.node || firstFault.tensor_b}`, el("p", {}, firstFault.note), summary, legend);
  if (broken) return banner("error", `${broken.name} differs, and no layer was found at fault`, summary, legend);
  return banner(compared ? "good" : "warning", compared ? "No layer diverges" : "Nothing could be compared", summary, legend);
}

function scatterPlot(pairs) {
  const ticks = ticksFor(pairs.flat());
  const distinct = [...new Map(pairs.map((pair) => [String(pair), pair])).values()];
  return plot({ title: `Values against the reference (${plural(pairs.length, "pair")})`, xLabel: clip(DATA.a, 44), yLabel: clip(DATA.b, 34), xTicks: ticks, yTicks: ticks, height: 270 }, (x, y) => [
    svg("line.diagonal", { x1: x(ticks[0]), y1: y(ticks[0]), x2: x(ticks.at(-1)), y2: y(ticks.at(-1)) }),
    distinct.map(([a, b]) => svg(`circle.sample.${a === b ? "" : "off"}`, { cx: x(a), cy: y(b), r: 2.5 }, svg("title", {}, `${a} → ${b}`))),
  ]);
}

function histogram(pairs) {
  const xTicks = ticksFor(pairs.flat());
  const width = (xTicks.at(-1) - xTicks[0]) / BINS;
  const counts = [0, 1].map((side) => {
    const bins = new Array(BINS).fill(0);
    for (const pair of pairs) bins[Math.max(0, Math.min(BINS - 1, Math.floor((pair[side] - xTicks[0]) / width)))]++;
    return bins;
  });
  const outline = (bins, x, y) => `M${x(xTicks[0])} ${y(0)}${bins.map((count, bin) => `V${y(count)}H${x(xTicks[0] + (bin + 1) * width)}`).join("")}V${y(0)}`;
  return plot({ title: "Histogram of those values; the reference is shaded", xLabel: "value", yLabel: "elements", xTicks, yTicks: ticksFor([0, ...counts.flat()], true), height: 190 },
    (x, y) => [svg("path.area", { d: outline(counts[0], x, y) }), svg("path.curve", { d: outline(counts[1], x, y) })]);
}

function inspectLayer(tensor) {
  const pairs = tensor.pairs.filter((pair) => pair.every((value) => typeof value === "number" && Math.abs(value) < 1e300));
  const undrawn = tensor.pairs.length - pairs.length;
  TENSORS.forEach((each) => each.row.classList.toggle("selected", each === tensor));
  replace(document.getElementById("inspector"),
    el("p", {}, verdictChip(tensor)),
    el("h2.name", {}, tensor.node || tensor.tensor_b),
    facts([["tensor", tensor.tensor_b], ["reference", tensor.tensor_a], ["note", tensor.note]]),
    pairs.length ? [scatterPlot(pairs), histogram(pairs)] : el("p.faint", {}, "There are no values to draw."),
    undrawn > 0 && el("p.said.warning", {}, `Not drawn: ${plural(undrawn, "pair")} with NaN or infinity.`));
}

function errorTable() {
  const largest = greatest(TENSORS.map((tensor) => Number(tensor.max_error)).filter(Number.isFinite));
  const rows = TENSORS.map((tensor) => {
    const name = fill(button("plain.name", () => inspectLayer(tensor), tensor.node || tensor.tensor_b), { onfocus: () => inspectLayer(tensor) }, []);
    const known = (text) => (tensor.verdict === "not-compared" ? "–" : text);
    return (tensor.row = el("tr", { onclick: () => name.focus() },
      el("th", { scope: "row" }, name),
      el("td", {}, verdictChip(tensor)),
      measure(known(formatNumber(tensor.max_error)), tensor.max_error / largest, toneOf(tensor)),
      el("td.number", {}, known(formatNumber(tensor.mean_error))),
      measure(known(percent(tensor.mismatch_share)), Number(tensor.mismatch_share), toneOf(tensor)),
      el("td.number", {}, known(decibels(tensor)))));
  });
  return table([["layer"], ["verdict"], ["largest error"], ["mean error", "number"], ["mismatches"], ["SNR", "number"]], rows);
}

const traceSearch = el("input", {
  type: "search", placeholder: "Find a layer  /", "aria-label": "Find a layer",
  oninput: () => {
    const query = traceSearch.value.trim().toLowerCase();
    for (const { row, node, tensor_a: a, tensor_b: b } of TENSORS) row.hidden = !`${node} ${a} ${b}`.toLowerCase().includes(query);
    TENSORS.find(({ row }) => !row.hidden)?.row.querySelector("button").setAttribute("tabindex", 0);
  },
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === traceSearch) return;
  event.preventDefault();
  traceSearch.focus();
});
document.body.dataset.view = "Trace";
document.getElementById("main").append(el("section", {}, el("div.page.tall", {}, traceVerdict(), el("div.toolbar", {}, traceSearch), errorTable())));
const openingLayer = firstFault ?? TENSORS.at(-1);
if (openingLayer) inspectLayer(openingLayer);
firstFault?.row.scrollIntoView({ block: "center" });
document.body.dataset.ready = Math.round(performance.now());
