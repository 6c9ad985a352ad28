// Cycles and resources for each layer, and the FIFOs.

const { hardware: HARDWARE } = DATA;

// A layer's name, which leads to the last graph that has it.
function layerLink(name) {
  const column = STEPS.findLastIndex((_, place) => nodeNamed(place, name));
  return column < 0 ? el("span.name", {}, name) : graphLink(column, nodeNamed(column, name), el("span.name", {}, name));
}

const figures = (pairs) => el("div.figures", {}, pairs.map(([label, value]) => el("div", {}, el("strong", {}, formatNumber(value)), label)));

function layersPage() {
  const { layers } = HARDWARE;
  if (!layers.length) return el("p.empty", {}, "This folder has no estimates of cycles or resources. step_generate_estimate_reports writes them.");
  const kinds = [...new Set(layers.flatMap((layer) => Object.keys(layer.resources)))];
  const amounts = kinds.map((kind) => layers.map((layer) => layer.resources[kind] ?? 0));
  const most = amounts.map((each) => greatest(each));
  const slowest = greatest(layers.map((layer) => layer.cycles));
  const limits = (layer) => slowest > 0 && layer.cycles === slowest;
  const rows = layers.map((layer) => el(`tr.${limits(layer) ? "bottleneck" : ""}`, {},
    el("th", { scope: "row" }, layerLink(layer.name), limits(layer) && el("span.chip.warning", {}, "bottleneck")),
    measure(formatNumber(layer.cycles), layer.cycles / slowest, limits(layer) ? "warning" : ""),
    kinds.map((kind, place) => measure(formatNumber(layer.resources[kind]), layer.resources[kind] / most[place], "quiet"))));
  const bottlenecks = layers.filter(limits);
  return [
    figures([...HARDWARE.figures, ...kinds.map((kind, place) => [kind, sum(amounts[place])])]),
    el("p", {}, bottlenecks.length > 0 && ["The frame rate is set by ", layerLink(bottlenecks[0].name),
      bottlenecks.length > 1 && ` and ${plural(bottlenecks.length - 1, "other layer")}`, ". "],
    el("span.faint", {}, "Resources are estimates, made before FIFOs are inserted.")),
    table([["layer"], ["cycles a frame", "measured.wide"], ...kinds.map((kind) => [kind, "measured"])], rows),
  ];
}

function fifosPage() {
  const { fifos, sized } = HARDWARE;
  const bits = (fifo) => fifo.width && fifo.depth * fifo.width;
  const [deepest, largest] = [greatest(fifos.map((fifo) => fifo.depth)), greatest(fifos.map(bits))];
  const simulated = fifos.some((fifo) => fifo.peak !== null);
  const rows = fifos.map((fifo) => el("tr", {},
    el("th", { scope: "row" }, layerLink(fifo.name), el("small", {}, `${fifo.source || "input"} → ${fifo.sink || "output"}`)),
    measure(formatNumber(fifo.depth), fifo.depth / deepest),
    simulated && measure(fifo.peak === null ? "–" : `${formatNumber(fifo.peak)} (${Math.round((100 * fifo.peak) / (fifo.depth || 1))}%)`, fifo.peak / fifo.depth, "good"),
    el("td.number", {}, formatNumber(fifo.width)),
    measure(formatNumber(bits(fifo)), bits(fifo) / largest, "quiet"),
    sized && el("td.faint", {}, fifo.reason)));
  const headings = [["FIFO"], ["depth", "measured"], simulated && ["peak fill", "measured"], ["width", "number"], ["bits", "measured"], sized && ["why this depth"]];
  if (!fifos.length) {
    return [el("p.empty", {}, sized ? "This design keeps its frame rate without any FIFO." : "This folder has no FIFOs. step_set_fifo_depths inserts them."), tradeOffPlot()];
  }
  return [
    figures([["FIFOs", fifos.length], ["bits in all", sum(fifos.map(bits))], ["slots in the deepest", deepest]]),
    tradeOffPlot(),
    !simulated && el("p.faint", {}, sized ? "Fill was not measured. Build with --generate rtlsim_performance to simulate it." : "This folder does not record how full the FIFOs get."),
    table(headings.filter(Boolean), rows),
  ];
}

// Memory buys speed in steps: between two points, the rate is that of the smaller.
function tradeOffPlot() {
  const { tradeoff, chosen, sized, fifos } = HARDWARE;
  if (!tradeoff.length) return sized && fifos.length > 0 && el("p.faint", {}, "Build with --fifo-tradeoff to see FIFO memory against frame rate.");
  const points = chosen ? [...tradeoff, chosen] : tradeoff;
  const dot = (x, y, [bits, cycles], classes, r) => svg(`circle.${classes}`, { cx: x(bits), cy: y(cycles), r },
    svg("title", {}, `${plural(bits, "bit")}: ${formatNumber(cycles)} cycles a frame`));
  return plot({
    title: "FIFO memory against cycles a frame; the ring is this build", xLabel: "FIFO bits", yLabel: "cycles a frame", width: 640, height: 250,
    xTicks: ticksFor([0, 1, ...points.map(([bits]) => bits)], true), yTicks: ticksFor([0, ...points.map(([, cycles]) => cycles)], true),
  }, (x, y) => [
    svg("path.curve", { d: tradeoff.map(([bits, cycles], place) => (place ? `H${x(bits)}V${y(cycles)}` : `M${x(bits)} ${y(cycles)}`)).join("") }),
    tradeoff.map((point) => dot(x, y, point, "point", 3.5)),
    chosen && dot(x, y, chosen, "chosen", 7),
  ]);
}
