// The side panel: a tensor's whole history, a node's settings, or the step and the build.

const subjectLink = (column, subject) => button("link.name", () => selection.set(column, subject), subject.name);
const listOf = (items) => items.length > 0 && items.map((item) => el("div", {}, item));

function inspectTensor(column, tensor) {
  return [
    el("p.kind", {}, tensor.role || "tensor"),
    el("h2.name", {}, tensor.name),
    facts([
      ["type", typeText(tensor)],
      ["but is", tensor.derived && el("span.chip.change.error", { title: "What its producer makes it" }, tensor.derived)],
      ["from", tensor.producer && subjectLink(column, tensor.producer)],
      ["to", listOf([...new Set(tensor.readers)].map((node) => subjectLink(column, node)))],
    ]),
    el("p", {}, graphLink(column, tensor)),
    el("h3", {}, "History"),
    el("ol.history", { id: "history" }, foldQuiet(historyOf(column, tensor).map(historyEntry).filter(Boolean))),
  ];
}

// A run of steps that left the tensor alone becomes one line.
function foldQuiet(entries) {
  const runs = [];
  const quiet = (entry) => entry.matches(".same:not([aria-current])");
  for (const entry of entries) {
    if (runs.length && quiet(entry) && quiet(runs.at(-1)[0])) runs.at(-1).push(entry);
    else runs.push([entry]);
  }
  return runs.map((run) => (run.length === 1 ? run[0]
    : el("li.same", {}, el("details", {}, el("summary", {}, `${run.length} steps, no change`), run.map((entry) => el("div", {}, entry.firstChild))))));
}

function historyEntry(tensor, column, line) {
  const former = line[column - 1];
  const step = stepTitle(STEPS[column]).replace(/^step_/, "");
  if (!tensor) return former && el("li.faint", {}, `${step}: gone`);
  const changes = changesAt(column, tensor);
  const findings = findingsAt(column, tensor);
  const madeBy = (each) => each.producer?.op;
  const same = former && tensor.name === former.name && madeBy(tensor) === madeBy(former) && !changes.length && !findings.length;
  return el(`li.${verdictAt(column, tensor, changes)}.${same ? "same" : ""}`, { "aria-current": column === selection.column ? "step" : null },
    button("plain", () => selection.set(column, tensor), step),
    tensor.name !== former?.name && el("div.name", {}, former && el("span.faint", {}, "renamed "), tensor.name),
    !former && el("div.name.faint", {}, typeText(tensor)),
    madeBy(tensor) && madeBy(tensor) !== (former && madeBy(former)) && el("div.faint", {}, `made by ${madeBy(tensor)}`),
    changes.map((change) => el("div", {}, changeChip(change), el("small", {}, verdictText(change)))),
    findings.map(findingLine));
}

const findingLine = ({ finding }) => el(`p.said.${finding.severity}`, {}, `${finding.severity}[${finding.rule}]: ${finding.message}`);

// The estimates are of the folded design, and do not hold for a layer that is still to be folded.
function hasFinalFolding(column, node) {
  const folding = (each) => each && JSON.stringify(each.attrs.filter(([key]) => ["PE", "SIMD", "parallel_window"].includes(key)).sort());
  const last = STEPS.findLastIndex((_, place) => nodeNamed(place, node.name));
  const folded = STEPS.findIndex((step) => /parallelization|folding/.test(step.name));
  return column >= folded && folding(node) === folding(nodeNamed(last, node.name));
}

function inspectNode(column, node) {
  const former = isEdited(column) && formerNode(node);
  const earlier = new Map(former ? former.attrs : node.attrs);
  const tensors = (list) => listOf(list.map((tensor) => [subjectLink(column, tensor), el("small", {}, typeText(tensor))]));
  const setting = ([key, value]) => [key, earlier.get(key) === value ? value : el("mark", {}, `${earlier.get(key) ?? "unset"} → ${value}`)];
  const layer = hasFinalFolding(column, node) && DATA.hardware.layers.find(({ name }) => name === node.name);
  return [
    el("p.kind", {}, former && former.op !== node.op ? `${node.op}, was ${former.op}` : node.op),
    el("h2.name", {}, node.name),
    findingsAt(column, node).map(findingLine),
    facts([["reads", tensors(node.inputs)], ["writes", tensors(node.outputs)], ["cycles", layer && formatNumber(layer.cycles)]]),
    node.attrs.length > 0 && [el("h3", {}, "Attributes"), facts(node.attrs.map(setting))],
  ];
}

function inspectStep(step) {
  return [
    step && [
      el("p.kind", {}, "step"),
      el("h2.name", {}, stepTitle(step)),
      facts([
        ["may change", step.allow.join(", ") || "nothing"],
        ["took", step.seconds !== null && `${formatNumber(step.seconds)} s`],
        ["passes", [...new Set(step.passes)].join(", ")],
      ]),
      el("p.faint", {}, "Select a tensor to see its whole history."),
    ],
    el("h3", {}, "Build"),
    facts([["status", DATA.status], ...DATA.facts]),
    el("h3", {}, "Keys"),
    facts([[`1 to ${VIEWS.size}`, "views"], ["/", "search"], ["[ ]", "step before, step after"], ["arrows", "walk a table or the graph"],
      ["Shift, arrows", "pan"], ["+ − 0", "zoom, fit"], ["n p", "next, previous change"], ["Esc", "end a search; select nothing"]]),
  ];
}

function drawInspector() {
  const panel = document.getElementById("inspector");
  const { column, subject } = selection;
  const hadFocus = panel.contains(document.activeElement);
  replace(panel, subject ? (isTensor(subject) ? inspectTensor : inspectNode)(column, subject) : inspectStep(STEPS[column]));
  // The button that was pressed is gone; without this, Tab would start again from the top.
  if (hadFocus) (panel.querySelector("[aria-current] button") ?? panel).focus();
}
