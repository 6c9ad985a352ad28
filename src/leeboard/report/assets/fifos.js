// The FIFOs, and what less memory in them would cost.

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
    return [el("p.empty", {}, sized ? "This design keeps its frame rate without any FIFO." : "This folder has no FIFOs. step_set_fifo_depths inserts them."), tradeOff()];
  }
  return [
    figures([["FIFOs", fifos.length], ["bits in all", sum(fifos.map(bits))], ["slots in the deepest", deepest]]),
    tradeOff(),
    !simulated && el("p.faint", {}, sized ? "Fill was not measured. Build with --generate rtlsim_performance to simulate it." : "This folder does not record how full the FIFOs get."),
    fill(table(headings.filter(Boolean), rows), { id: "fifos" }, []),
  ];
}

function tradeOff() {
  const { tradeoff, chosen, sized, fifos } = HARDWARE;
  if (!tradeoff.length) return sized && fifos.length > 0 && el("p.faint", {}, "Build with --fifo-tradeoff to see FIFO memory against frame rate.");
  return el("div.overview", { id: "tradeoff" }, tradeOffPlot(tradeoff, chosen), tradeOffTable(tradeoff, chosen));
}

// Memory buys speed in steps: between two points, the rate is that of the smaller.
function tradeOffPlot(tradeoff, chosen) {
  const [unit, height] = DATA.clock_ns ? ["frames a second", framesASecond] : ["cycles a frame", Number];
  const points = chosen ? [...tradeoff, chosen] : tradeoff;
  const dot = (x, y, [bits, cycles], classes, r) => svg(`circle.${classes}`, { cx: x(bits), cy: y(height(cycles)), r },
    svg("title", {}, `${plural(bits, "bit")}: ${formatNumber(height(cycles))} ${unit}`));
  return plot({
    title: `FIFO memory against ${unit}; the ring is this build`, xLabel: "FIFO bits", yLabel: unit, width: 520, height: 270,
    xTicks: ticksFor(points.map(([bits]) => bits), true), yTicks: ticksFor([0, ...points.map(([, cycles]) => height(cycles))], true),
  }, (x, y) => [
    svg("path.curve", { d: tradeoff.map(([bits, cycles], place) => (place ? `H${x(bits)}V${y(height(cycles))}` : `M${x(bits)} ${y(height(cycles))}`)).join("") }),
    tradeoff.map((point) => dot(x, y, point, "point", 3.5)),
    chosen && dot(x, y, chosen, "chosen", 7),
  ]);
}

function tradeOffTable(tradeoff, chosen) {
  const fewest = Math.min(...tradeoff.map(([, cycles]) => cycles));
  const rows = tradeoff.toReversed().map(([bits, cycles]) => el(`tr.${bits === chosen?.[0] && cycles === chosen[1] ? "selected" : ""}`, {},
    [DATA.clock_ns && formatNumber(framesASecond(cycles)), `${formatNumber((100 * fewest) / cycles)}%`, formatNumber(cycles), formatNumber(bits)]
      .map((text) => text && el("td.number", {}, text))));
  const headings = [DATA.clock_ns && "frames a second", "of the best", "cycles a frame", "FIFO bits"].filter(Boolean);
  return fill(table(headings.map((text) => [text, "number"]), rows), {}, [el("p.faint.under", {}, "To build a row, set fifo_target_fps just below its rate.")]);
}
