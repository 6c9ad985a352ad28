// The design as a whole: whether it fits, its clock, its ports, and what is left to the host.

const { hardware: HARDWARE } = DATA;
const BOARDS_SHOWN = 4;

const framesASecond = (cycles) => DATA.clock_ns && 1e9 / DATA.clock_ns / cycles;
const card = (id, title, ...content) => el("section.card", { id }, el("h3", {}, title), content);
const boardList = (boards) => el("span", { title: boards.join(", ") }, abridged(boards, BOARDS_SHOWN) || "no known board");

function fitSummary() {
  const { fit } = HARDWARE;
  if (!fit) return null;
  if (!fit.board) return el("p.fit", {}, "By the estimate, it fits ", boardList(fit.boards), ".");
  if (!fit.excess.length) return el("p.fit", {}, el("span.chip.good", {}, "fits"), ` By the estimate, it fits the ${fit.board}.`);
  return el("p.fit", {}, el("span.chip.error", {}, "over budget"),
    ` It does not fit the ${fit.board}: it needs ${fit.excess.join(", ")}. It fits `, boardList(fit.boards), ".");
}

function fitCard({ total, capacity }) {
  const used = Object.keys(capacity).filter((kind) => capacity[kind] || total[kind]);
  return card("fit", "Fit", fitSummary(), facts(used.map((kind) => {
    const share = total[kind] / capacity[kind];
    const text = `${formatNumber(total[kind])} of ${formatNumber(capacity[kind])}${capacity[kind] ? ` (${Math.round(100 * share)}%)` : ""}`;
    return [kind, el("div.measure.share", {}, el("span", {}, text), bar(share, share > 1 ? "error" : "good"))];
  })));
}

function timingCard({ timing }) {
  if (!timing) return DATA.clock_ns && card("timing", "Timing", el("p", {}, `The rates are for ${formatNumber(1000 / DATA.clock_ns)} MHz. `,
    el("span.faint", {}, "The design was not placed and routed, so it is not known to reach that.")));
  return card("timing", "Timing",
    el("p", {}, el(`span.chip.${timing.met ? "good" : "error"}`, {}, timing.met ? "met" : "missed"),
      ` Placed and routed, it reaches ${formatNumber(timing.fmax_mhz)} MHz, and its clock is ${formatNumber(timing.clock_mhz)} MHz. The longest path:`),
    facts(Object.entries(timing.path).map(([layer, ns]) => [layerLink(layer), `${formatNumber(ns)} ns`])));
}

function hostCard(nodes) {
  const reasons = [...Map.groupBy(nodes, (node) => node.why)];
  return card("host", "On the host", reasons.length ? reasons.map(([why, alike]) =>
    el("p", {}, el("span.name", {}, alike.map(({ name, op }) => `${name} (${op})`).join(", ")), el("small", {}, why))) : "Nothing: the accelerator is the whole network.");
}

function designCards() {
  const { ports } = DATA;
  const described = (port) => [el("span.name", {}, port.name), `${port.direction}, ${port.datatype}[${port.shape.join(", ")}], ${port.width_bits} bits a beat`];
  return el("div.overview", {}, HARDWARE.fit && fitCard(HARDWARE.fit), timingCard(HARDWARE),
    ports.length > 0 && [card("ports", "Ports", facts(ports.map(described))), hostCard(DATA.host_nodes)]);
}
