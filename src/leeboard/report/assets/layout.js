// Layered layout, top to bottom: rank the boxes, thread long edges through the ranks that they
// cross, order each rank to avoid crossings, then line boxes up with their neighbours.

const BOX = { width: 232, height: 44, pitch: 96, gap: 36 };
const SWEEPS = 6;

// `boxes` are in running order, and each edge has `from` and `to`. Boxes get `x` (their centre)
// and `y`, and edges get `points`.
function layOut(boxes, edges) {
  boxes.forEach((box, order) => Object.assign(box, { order, rank: 0, width: BOX.width, above: [], below: [] }));
  // An edge that closes a cycle is drawn, but has no say in the layout.
  const forward = edges.filter(({ from, to }) => from.order < to.order);
  assignRanks(boxes, forward);
  const ranks = Array.from({ length: greatest(boxes.map((box) => box.rank)) + 1 }, () => []);
  boxes.forEach((box) => ranks[box.rank].push(box));
  forward.forEach((edge) => thread(edge, ranks));
  sweep(ranks, reorder);
  sweep(ranks, align);
  ranks.forEach((rank, level) => rank.forEach((box) => (box.y = level * BOX.pitch)));
  edges.forEach(route);
  const all = ranks.flat();
  return {
    left: -greatest(all.map((box) => box.width / 2 - box.x)),
    right: greatest(all.map((box) => box.x + box.width / 2)),
    bottom: (ranks.length - 1) * BOX.pitch + BOX.height,
  };
}

function assignRanks(boxes, edges) {
  const readers = new Map(boxes.map((box) => [box, []]));
  const fed = new Set(edges.map((edge) => edge.to));
  edges.forEach(({ from, to }) => readers.get(from).push(to));
  for (const box of boxes) readers.get(box).forEach((to) => (to.rank = Math.max(to.rank, box.rank + 1)));
  // A side branch, such as a weight's quantiser, sinks to just above the node that it feeds.
  for (const box of [...boxes].reverse()) {
    const ranks = readers.get(box).map((to) => to.rank);
    if (ranks.length && (!fed.has(box) || box.aside)) box.rank = ranks.reduce((a, b) => Math.min(a, b)) - 1;
  }
}

function thread(edge, ranks) {
  edge.line = [edge.from];
  for (let rank = edge.from.rank + 1; rank < edge.to.rank; rank++) {
    const bend = { width: 0, above: [], below: [] };
    ranks[rank].push(bend);
    edge.line.push(bend);
  }
  edge.line.push(edge.to);
  edge.line.slice(1).forEach((box, place) => {
    box.above.push(edge.line[place]);
    edge.line[place].below.push(box);
  });
}

// Down and up in turn, ending with a sweep up, which brings side branches to their readers.
function sweep(ranks, improve) {
  for (let round = 0; round < SWEEPS; round++) {
    const down = round % 2 === 0;
    for (const rank of down ? ranks : [...ranks].reverse()) improve(rank, down ? "above" : "below");
  }
}

const mean = (values, otherwise) => (values.length ? sum(values) / values.length : otherwise);

function reorder(rank, side) {
  rank.forEach((box, place) => (box.centre = mean(box[side].map((other) => other.place), place)));
  rank.sort((a, b) => Boolean(a.aside) - Boolean(b.aside) || a.centre - b.centre);
  rank.forEach((box, place) => (box.place = place));
}

// The positions nearest to the wanted ones that keep the order and the gaps: neighbours that
// would overlap are pooled, and move as one. Boxes on the data path weigh most, so it runs straight.
function align(rank, side) {
  const pools = [];
  let offset = 0;
  rank.forEach((box, place) => {
    if (place) offset += (rank[place - 1].width + box.width) / 2 + BOX.gap;
    const main = box[side].filter((other) => !other.aside);
    const solid = main.filter((other) => other.width);
    const guides = [box.width ? solid : main, main, box[side]].find((each) => each.length) ?? [];
    const wanted = mean(guides.map((other) => other.x), box.x ?? offset);
    const weight = box.width && !box.aside ? 1 : 1e-6;
    let pool = { boxes: [box], weight, moment: (wanted - offset) * weight };
    box.offset = offset;
    while (pools.length && pools.at(-1).moment / pools.at(-1).weight > pool.moment / pool.weight) {
      const last = pools.pop();
      pool = { boxes: [...last.boxes, ...pool.boxes], weight: last.weight + pool.weight, moment: last.moment + pool.moment };
    }
    pools.push(pool);
  });
  for (const { boxes, weight, moment } of pools) boxes.forEach((box) => (box.x = Math.round(moment / weight + box.offset)));
}

// Edges meet a box side by side, in the order of where they come from.
function port(box, side, other) {
  const neighbours = [...box[side]].sort((a, b) => a.x - b.x);
  const spacing = Math.min(28, (box.width - 24) / neighbours.length);
  return box.x + (neighbours.indexOf(other) - (neighbours.length - 1) / 2) * spacing;
}

function route(edge) {
  const { from, to, line } = edge;
  if (!line) {
    const side = Math.max(from.x, to.x) + BOX.width / 2 + BOX.gap / 2;
    edge.points = [[from.x, from.y + BOX.height], [side, from.y + BOX.height + 20], [side, to.y - 20], [to.x, to.y]];
    return;
  }
  const bends = line.slice(1, -1).flatMap(({ x, y }) => [[x, y], [x, y + BOX.height]]);
  const straight = (a, b, side) => (a.x === b.x ? a.x : port(a, side, b));
  edge.points = [[straight(from, line[1], "below"), from.y + BOX.height], ...bends, [straight(to, line.at(-2), "above"), to.y]];
}

function pathThrough(points) {
  const curves = points.slice(1).map(([x, y], place) => {
    const [fromX, fromY] = points[place];
    return `C${fromX} ${(fromY + y) / 2} ${x} ${(fromY + y) / 2} ${x} ${y}`;
  });
  return `M${points[0].join(" ")}${curves.join("")}`;
}
