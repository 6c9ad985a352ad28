// The timeline: a row for each tensor, a column for each step, and a chip for each change.

const ROWS_AT_ONCE = 50;

// Those with a finding first, then the computed ones, each in the order of the graph.
function timelineRows() {
  const rows = new Map();
  STEPS.forEach((_, column) => graphAt(column).tensors.forEach((tensor, place, all) => {
    const row = rows.get(tensor.track) ?? { cells: [], severity: 2 };
    rows.set(tensor.track, row);
    Object.assign(row, { column, tensor, position: place / all.length });
    row.cells[column] = tensor;
    const verdict = verdictAt(column, tensor, changesAt(column, tensor));
    if (SEVERITIES.includes(verdict)) row.severity = Math.min(row.severity, SEVERITIES.indexOf(verdict));
  }));
  const constant = (row) => row.tensor.role === "constant";
  return [...rows.values()].sort((a, b) => a.severity - b.severity || constant(a) - constant(b) || a.position - b.position);
}

// In a long build, a step with nothing to show gets a narrow column.
function stepHeading(step, column, busy) {
  const own = FINDINGS.filter((view) => view.column === column && isGrave(view));
  const tone = own[0]?.finding.severity ?? "";
  const title = `${stepTitle(step)}\nmay change: ${step.allow.join(", ") || "nothing"}${step.proof && `\n${step.proof}: ${step.proof_note}`}`;
  const narrow = STEPS.length > 6 && !busy && !tone && !step.detail && step.proof !== "sampled";
  return el(`th.step.${tone}.${narrow ? "narrow" : ""}`, { scope: "col", title },
    button("plain", () => (selection.set(column, undefined), showView("Graph")), breakable(step.name.replace(/^step_/, ""))),
    !narrow && [el("small", {}, step.detail), el("small", {}, own.length ? tally(own) : plural(graphAt(column).nodes.length, "node"))],
    step.proof && proofChip(step.proof, narrow));
}

class TimelineView {
  constructor() {
    this.rows = timelineRows();
    this.facets = new Set(TYPE_FACETS);
    this.limit = ROWS_AT_ONCE;
    const redraw = () => ((this.limit = ROWS_AT_ONCE), this.draw());
    const toggle = (facet) => el("label", {}, el("input", {
      type: "checkbox", checked: this.facets.has(facet) ? "" : null,
      onchange: ({ target }) => (this.facets[target.checked ? "add" : "delete"](facet), redraw()),
    }), facet);
    this.search = el("input", { type: "search", placeholder: "Find a tensor  /", "aria-label": "Find a tensor", oninput: redraw });
    this.all = el("input", { type: "checkbox", onchange: redraw });
    this.sheet = el("div.sheet.timeline");
    this.footer = el("p.faint", { id: "shown", role: "status" });
    this.element = el("div.page.tall", {}, buildVerdict(),
      el("div.toolbar", {}, this.search, [...TYPE_FACETS, "layout", "name"].map(toggle), el("label", {}, this.all, "unchanged too")),
      this.sheet, el("div.toolbar", {}, legend(), el("span.spacer"), this.footer));
    this.draw();
  }

  shownChanges(column, tensor) {
    return changesAt(column, tensor).filter((change) => isDrift(change) || this.facets.has(change.facet));
  }

  draw() {
    const query = this.search.value.trim().toLowerCase();
    const wanted = this.rows.filter((row) => (query
      ? row.cells.some((tensor) => `${tensor.name} ${tensor.producer?.name ?? ""}`.toLowerCase().includes(query))
      : this.all.checked || row.severity < 2 || row.cells.some((tensor, column) => this.shownChanges(column, tensor).length)));
    this.drawn = wanted.slice(0, this.limit);
    const lines = this.drawn.map((row) => (row.element = this.drawRow(row)));
    const headings = STEPS.map((step, column) => stepHeading(step, column, lines.some((line) => line.cells[column + 1].firstChild)));
    const grid = el("table", { id: "timeline" },
      el("thead", {}, el("tr", {}, el("th", { scope: "col" }, "tensor"), headings)), el("tbody", {}, lines));
    walkWithArrows(grid);
    replace(this.sheet, grid, !wanted.length && el("p.empty", {}, query ? "No tensor has had such a name." : "No tensor changed in these respects."));
    const more = () => ((this.limit *= 4), this.draw());
    replace(this.footer, `${this.drawn.length} of ${plural(this.rows.length, "tensor")} `,
      wanted.length > this.limit && button("link", more, `show more (${wanted.length - this.limit} left)`));
    this.update();
  }

  drawRow(row) {
    const name = button("plain.name", () => selection.set(row.column, row.tensor), clip(row.tensor.name, 27));
    return el("tr", {}, el("th", { scope: "row", title: row.tensor.name }, name), STEPS.map((_, column) => this.drawCell(row, column)));
  }

  drawCell({ cells }, column) {
    const tensor = cells[column];
    if (!tensor) return el("td");
    const changes = this.shownChanges(column, tensor);
    const chips = changes.map((change) => changeChip(change, isDrift(change)
      ? `${change.before || "none"} → ${change.after || "none"}` : change.after.replaceAll(" ", "") || "none"));
    const [grave] = findingsAt(column, tensor).filter(isGrave);
    if (grave && !changes.some(isDrift)) chips.push(el(`span.chip.${grave.finding.severity}`, {}, `${VERDICTS[grave.finding.severity].mark} ${grave.finding.rule}`));
    const ends = `${cells[column - 1] ? "" : "first"}.${cells[column + 1] || column + 1 === STEPS.length ? "" : "last"}`;
    const onclick = () => selection.set(column, tensor);
    return el(`td.alive.${ends}`, { onclick, title: `${tensor.name}: ${typeText(tensor)}` }, chips.length > 0 && el("button.plain.chips", { type: "button" }, chips));
  }

  update() {
    for (const row of this.drawn) row.element.classList.toggle("selected", row.tensor.track === selection.subject?.track);
    // The step at fault may lie beyond the right edge of a long build.
    const culprit = this.sheet.querySelector("th.error");
    if (culprit?.isConnected && !this.scrolled) {
      this.sheet.scrollLeft = culprit.offsetLeft + culprit.offsetWidth - this.sheet.clientWidth;
      this.scrolled = true;
    }
  }
}
