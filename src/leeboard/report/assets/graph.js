// The graph at one step. Nodes and the graph's ports are boxes, and tensors are the edges.

function boxesAndEdges(graph) {
  const port = (tensor) => ({ subject: tensor, port: true });
  const starts = graph.tensors.filter((t) => !t.producer && t.role !== "constant").map(port);
  const ends = graph.tensors.filter((t) => t.role === "output").map(port);
  const inner = graph.nodes.map((node) => ({ subject: node }));
  const boxOf = new Map([...starts, ...inner].map((box) => [box.subject, box]));
  const edges = [];
  for (const to of [...inner, ...ends]) {
    const feeding = [...new Set(to.port ? [to.subject] : to.subject.inputs)]
      .map((tensor) => ({ tensor, to, from: boxOf.get(tensor.producer ?? tensor) }))
      .filter((edge) => edge.from);
    to.aside = feeding.every((edge) => edge.from.aside);
    edges.push(...feeding);
  }
  return { boxes: [...starts, ...inner, ...ends], edges };
}

// How a tensor or node is marked at a step, as a class name.
function markOf(column, subject) {
  if (isTensor(subject)) return verdictAt(column, subject, typeChanges(column, subject));
  const constants = subject.inputs.filter((tensor) => tensor.role === "constant").map((tensor) => markOf(column, tensor));
  const fault = ["error", "warning"].find((verdict) => [verdictAt(column, subject), ...constants].includes(verdict));
  return fault || nodeEdit(column, subject) || (constants.some(Boolean) ? "changed" : "");
}

const typeChanges = (column, tensor) =>
  changesAt(column, tensor).filter((change) => isDrift(change) || TYPE_FACETS.includes(change.facet));

function drawBox({ subject, port, x, y }, mark) {
  const kind = port ? "port" : subject.hardware ? "hardware" : "";
  const under = port ? subject.role || "never written" : [subject.op, foldingOf(subject)].filter(Boolean).join(" · ");
  const tag = port ? "" : mark;
  const onclick = () => selection.set(selection.column, subject);
  return svg(`g.box.${kind}.${port ? "" : mark}`, { transform: `translate(${x - BOX.width / 2} ${y})`, onclick },
    svg("title", {}, subject.name),
    svg("rect", { width: BOX.width, height: BOX.height, rx: port ? BOX.height / 2 : 7 }),
    svg("text.name", { x: BOX.width / 2, y: 19 }, clip(subject.name, 31)),
    svg("text.under", { x: BOX.width / 2, y: 35 }, clip(under, 36)),
    tag && svg("text.tag", { x: BOX.width - 4, y: -4 }, tag));
}

function foldingOf(node) {
  return node.attrs.filter(([key]) => ["PE", "SIMD", "depth"].includes(key)).map((pair) => pair.join(" ")).join(" ");
}

function drawEdge({ tensor, points }, mark, column, labelled) {
  const changes = typeChanges(column, tensor);
  const change = changes.find((each) => each.verdict === mark);
  const text = change ? `${VERDICTS[mark].mark} ${change.before || "none"} → ${change.after || "none"}`
    : `${mark && `${VERDICTS[mark].mark} `}${tensor.datatype || tensor.dtype} ${tensor.shape.replaceAll(" ", "")}`;
  const [[startX, startY], [endX, endY], d] = [points[0], points.at(-1), pathThrough(points)];
  return svg(`g.edge.${mark}`, { onclick: () => selection.set(column, tensor) },
    svg("title", {}, [`${tensor.name}: ${typeText(tensor)}`, ...changes.map(changeText)].join("\n")),
    svg("path.reach", { d }),
    svg("path.wire", { d }),
    svg("path.arrow", { d: `M${endX} ${endY}l-4 -7h8z` }),
    labelled && svg("text", { x: startX + 9, y: startY + 17 }, clip(text, 40)));
}

class GraphView {
  constructor() {
    this.scene = svg("g");
    this.frame = svg("svg", { id: "canvas", tabindex: 0, role: "application", "aria-label": "Graph. The arrow keys walk along it." }, this.scene);
    this.viewport = new Viewport(this.frame, this.scene);
    this.stepList = el("select", { id: "step", "aria-label": "Step", onchange: () => selection.moveTo(Number(this.stepList.value)) },
      STEPS.map((step, column) => el("option", { value: column }, stepTitle(step).replace(/^step_/, ""))));
    this.search = el("input", { type: "search", placeholder: "Find a node or tensor  /", "aria-label": "Find a node or tensor", oninput: () => this.find(0), onkeydown: (event) => event.key === "Enter" && this.find(event.shiftKey ? -1 : 1) });
    this.found = el("span.faint", { id: "found", role: "status" });
    this.summary = el("span", { id: "edits" });
    const zoom = (label, text, action) => fill(button("tool", action, text), { "aria-label": label, title: label }, []);
    this.element = el("div.graph", {},
      el("div.toolbar", {}, this.stepList, this.search, this.found, el("span.spacer"),
        button("tool", () => this.nextChange(1), "Next change"),
        zoom("Zoom out", "−", () => this.viewport.zoomBy(0.8)),
        zoom("Zoom in", "+", () => this.viewport.zoomBy(1.25)),
        button("tool", () => this.viewport.fit(this.extent), "Fit")),
      this.frame, legend(this.summary));
  }

  update() {
    const redrawn = this.column !== selection.column;
    if (redrawn) this.draw(selection.column);
    this.scene.querySelectorAll(".selected").forEach((shape) => shape.classList.remove("selected"));
    const { subject } = selection;
    // A constant has no edge of its own; it is shown by the node that reads it.
    const spot = this.spots.get(subject) ?? this.spots.get(subject?.readers?.[0]);
    spot?.shapes.forEach((shape) => shape.classList.add("selected"));
    if (spot && (redrawn || !this.isInSight(spot))) this.viewport.centreOn(spot.x, spot.y);
    else if (redrawn) this.viewport.centreOn(this.start.x, this.start.y, this.viewport.scale, 0.05);
  }

  isInSight({ x, y }) {
    const { scale, size, x: left, y: top } = this.viewport;
    const within = (at, length) => at > 50 && at < length - 50;
    return scale > 0.4 && within(left + x * scale, size.width) && within(top + y * scale, size.height);
  }

  draw(column) {
    const graph = graphAt(column);
    const { boxes, edges } = boxesAndEdges(graph);
    Object.assign(this, { column, spots: new Map(), extent: layOut(boxes, edges), start: boxes[0] ?? { x: 0, y: 0 } });
    const place = (subject, x, y, draw) => {
      const spot = this.spots.get(subject) ?? { x, y, mark: markOf(column, subject), shapes: [] };
      this.spots.set(subject, spot);
      spot.shapes.push(draw(spot.mark, spot.shapes.length === 0));
      return spot.shapes.at(-1);
    };
    // Where a node has several outputs, only the rightmost has room for a label.
    const last = new Map([...edges].sort((a, b) => a.points[0][0] - b.points[0][0]).map((edge) => [edge.from, edge]));
    replace(this.scene,
      edges.map((edge) => place(edge.tensor, edge.from.x, edge.from.y + BOX.height + 20, (mark) => drawEdge(edge, mark, column, last.get(edge.from) === edge))),
      boxes.map((box) => place(box.subject, box.x, box.y + BOX.height / 2, (mark) => drawBox(box, mark))));
    this.marked = [...this.spots].filter(([, spot]) => spot.mark).sort(([, a], [, b]) => (b.mark === "error") - (a.mark === "error") || a.y - b.y).map(([subject]) => subject);
    this.stepList.value = column;
    this.summary.textContent = this.describeEdits(column, graph);
    this.highlight();
  }

  describeEdits(column, graph) {
    const size = plural(graph.nodes.length, "node");
    if (!isEdited(column)) return column ? `${size}, as at the step before` : size;
    const count = (edit) => graph.nodes.filter((node) => nodeEdit(column, node) === edit).length;
    const kept = new Set(graph.nodes.map(formerNode));
    const gone = graphAt(column - 1).nodes.filter((node) => !kept.has(node)).length;
    return `${size}: ${count("new")} new, ${count("changed")} changed, ${gone} gone`;
  }

  highlight() {
    const query = this.search.value.trim().toLowerCase();
    const { nodes, tensors } = graphAt(this.column);
    const fits = (subject) => query && `${subject.name} ${subject.op ?? typeText(subject)}`.toLowerCase().includes(query);
    const exact = (subject) => subject.name.toLowerCase() === query;
    this.hits = [...nodes, ...tensors].filter(fits).sort((a, b) => exact(b) - exact(a));
    const hit = new Set(this.hits);
    this.spots.forEach(({ shapes }, subject) => shapes.forEach((shape) => shape.classList.toggle("hit", hit.has(subject))));
    this.found.textContent = query ? `${this.hits.length || "nothing"} found` : "";
  }

  find(direction) {
    this.highlight();
    if (!this.hits.length) return;
    const place = direction ? this.visitNext(this.hits, direction) : (selection.set(this.column, this.hits[0]), 0);
    this.found.textContent = `${place + 1} of ${this.hits.length}`;
  }

  nextChange(direction) {
    if (this.marked.length) this.visitNext(this.marked, direction);
  }

  visitNext(subjects, direction) {
    const now = subjects.indexOf(selection.subject);
    const place = now < 0 && direction < 0 ? subjects.length - 1 : (now + direction + subjects.length) % subjects.length;
    selection.set(this.column, subjects[place]);
    return place;
  }

  // Down goes from a node to its output and on to a reader; left and right choose among branches.
  walk(key) {
    const { subject } = selection;
    if (!subject) return selection.set(this.column, this.start.subject);
    const drawn = (subjects) => subjects.filter((each) => this.spots.has(each));
    const below = (each) => drawn(each.outputs ?? each.readers);
    const above = (each) => drawn(each.inputs ?? [each.producer]);
    if (key === "ArrowDown" || key === "ArrowUp") {
      const [next] = (key === "ArrowDown" ? below : above)(subject);
      return next && selection.set(this.column, next);
    }
    const siblings = [...new Set([...above(subject).flatMap(below), ...below(subject).flatMap(above)])];
    if (siblings.length) this.visitNext(siblings, key === "ArrowRight" ? 1 : -1);
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { viewport } = this;
    const pan = { ArrowUp: [0, 80], ArrowDown: [0, -80], ArrowLeft: [80, 0], ArrowRight: [-80, 0] }[event.key];
    const action = pan ? () => (event.shiftKey ? viewport.panBy(...pan) : this.walk(event.key)) : {
      "+": () => viewport.zoomBy(1.25),
      "=": () => viewport.zoomBy(1.25),
      "-": () => viewport.zoomBy(0.8),
      0: () => viewport.fit(this.extent),
      n: () => this.nextChange(1),
      p: () => this.nextChange(-1),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
