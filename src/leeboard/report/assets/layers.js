// Cycles and resources for each layer.

// A layer's name, which leads to the last graph that has it.
function layerLink(name) {
  const column = STEPS.findLastIndex((_, place) => nodeNamed(place, name));
  return column < 0 ? el("span.name", {}, name) : graphLink(column, nodeNamed(column, name), el("span.name", {}, name));
}

const figures = (pairs) => el("div.figures", {}, pairs.map(([label, value]) => el("div", {}, el("strong", {}, formatNumber(value)), label)));

// The layers, and then what the build's total has beyond them.
function estimatedParts() {
  const { layers, fit } = HARDWARE;
  const rest = Object.entries(fit?.total ?? {}).map(([kind, all]) => [kind, all - sum(layers.map((layer) => layer.resources[kind] ?? 0))]);
  return rest.some(([, amount]) => amount > 0) ? [...layers, { name: "width converters", cycles: null, resources: Object.fromEntries(rest) }] : layers;
}

function layersPage() {
  if (!HARDWARE.layers.length) return [el("p.empty", {}, "This folder has no estimates of cycles or resources. step_generate_estimate_reports writes them."), designCards()];
  const layers = estimatedParts();
  const kinds = [...new Set(layers.flatMap((layer) => Object.keys(layer.resources)))];
  const amounts = kinds.map((kind) => layers.map((layer) => layer.resources[kind] ?? 0));
  const most = amounts.map((each) => greatest(each));
  const slowest = greatest(layers.map((layer) => layer.cycles));
  const limits = (layer) => slowest > 0 && layer.cycles === slowest;
  const rows = layers.map((layer) => el(`tr.${limits(layer) ? "bottleneck" : ""}`, {},
    el("th", { scope: "row" }, layerLink(layer.name), limits(layer) && el("span.chip.warning", {}, "bottleneck")),
    measure(formatNumber(layer.cycles), layer.cycles / slowest, limits(layer) ? "warning" : ""),
    kinds.map((kind, place) => measure(formatNumber(layer.resources[kind]), layer.resources[kind] / most[place], "quiet"))));
  const values = layers.map((layer) => [layer.name, layer.cycles, ...kinds.map((kind) => layer.resources[kind])]);
  const bottlenecks = layers.filter(limits);
  return [
    figures([...HARDWARE.figures, ...kinds.map((kind, place) => [kind, sum(amounts[place])])]),
    designCards(),
    el("p", {}, bottlenecks.length > 0 && ["The frame rate is set by ", layerLink(bottlenecks[0].name),
      bottlenecks.length > 1 && ` and ${plural(bottlenecks.length - 1, "other layer")}`, ". "],
    el("span.faint", {}, "Resources are estimates, made before FIFOs are inserted.")),
    fill(sortableTable([["layer"], ["cycles a frame", "measured.wide"], ...kinds.map((kind) => [kind, "measured"])], rows, values), { id: "layers" }, []),
  ];
}
