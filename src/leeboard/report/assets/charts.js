// Bars for table cells, and plots with two axes.

function bar(share, tone = "") {
  const filled = el(`span.${tone}`);
  filled.style.width = share > 0 ? `max(2px, ${Math.min(100, 100 * share)}%)` : "0";
  return el("span.bar", { "aria-hidden": "true" }, filled);
}

const measure = (text, share, tone) => el("td", {}, el("div.measure", {}, el("span", {}, text), bar(share, tone)));

// Round ticks that cover `values`.
function ticksFor(values, whole = false) {
  let low = -greatest(values.map((value) => -value), -Infinity);
  let high = greatest(values, -Infinity);
  if (!(high - low > 1e-12 * Math.abs(high))) {
    const margin = Math.abs(high) / 10 || 1;
    [low, high] = [low - margin, high + margin];
  }
  const rough = Math.max(high / 4 - low / 4, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

// Ticks that cover positive `values` on a logarithmic axis.
function logTicksFor(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const [first, last] = [Math.floor(Math.log10(low)) - 1, Math.ceil(Math.log10(high)) + 1];
  const factors = high / low > 100 ? [1] : [1, 2, 5];
  const all = Array.from({ length: last - first + 1 }, (_, n) => factors.map((factor) => factor * 10 ** (first + n))).flat();
  const ticks = all.slice(all.findLastIndex((tick) => tick < low), all.findIndex((tick) => tick > high) + 1);
  return Object.assign(ticks, { spacing: Math.log });
}

const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });
const tickLabel = (value) => (Math.abs(value) >= 1e3 && Math.abs(value) < 1e12 ? COMPACT.format(value) : formatNumber(value).replace(".00e", "e"));

// `draw` gets the two scales, from values to pixels, and returns the marks.
function plot({ title, xLabel, yLabel, xTicks, yTicks, width = 360, height = 240 }, draw) {
  const [left, right, top, bottom] = [58, width - 20, 10, height - 40];
  const scale = (ticks, from, to, at = ticks.spacing ?? Number) =>
    (value) => from + ((at(value) - at(ticks[0])) / (at(ticks.at(-1)) - at(ticks[0]))) * (to - from);
  const [x, y] = [scale(xTicks, left, right), scale(yTicks, bottom, top)];
  const drawing = svg("svg.plot", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    yTicks.map((tick) => [
      svg("line.grid", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tickLabel(tick)),
    ]),
    xTicks.map((tick) => svg("text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, tickLabel(tick))),
    svg("text.axis", { x: (left + right) / 2, y: height - 5, "text-anchor": "middle" }, xLabel),
    svg("text.axis", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, yLabel),
    draw(x, y));
  drawing.style.maxWidth = `${width}px`;
  return el("figure", {}, el("figcaption", {}, title), drawing);
}
