// Questions about the build's data, and what the reader has selected in it.

const { steps: STEPS, graphs: GRAPHS, findings: FINDINGS } = DATA;
const VERDICTS = {
  error: { mark: "✕", label: "undeclared: error" },
  warning: { mark: "!", label: "undeclared: warning" },
  declared: { mark: "✓", label: "declared" },
  benign: { mark: "~", label: "undeclared, no finding" },
};
const TYPE_FACETS = ["dtype", "shape", "datatype"];

GRAPHS.forEach((graph, number) => {
  graph.named = new Map(graph.tensors.map((tensor) => [tensor.name, tensor]));
  graph.tracks = new Map(graph.tensors.map((tensor) => [tensor.track, tensor]));
  for (const tensor of graph.tensors) {
    Object.assign(tensor, { readers: [], parent: GRAPHS[number - 1]?.tensors[tensor.was] });
  }
  for (const node of graph.nodes) {
    node.inputs = node.inputs.map((place) => graph.tensors[place]);
    node.outputs = node.outputs.map((place) => graph.tensors[place]);
    node.inputs.forEach((tensor) => tensor.readers.push(node));
    node.outputs.forEach((tensor) => (tensor.producer = node));
  }
});

const graphAt = (column) => GRAPHS[STEPS[column].graph];
const nodeNamed = (column, name) => graphAt(column).nodes.find((node) => node.name === name);
// Whether the step has a graph of its own, and one before it to compare with.
const isEdited = (column) => column > 0 && STEPS[column].graph !== STEPS[column - 1].graph;
const changesAt = (column, tensor) => (isEdited(column) ? tensor.changes : []);
const stepTitle = ({ name, detail }) => (detail ? `${name} (${detail})` : name);
const isGrave = (view) => view.finding.severity !== "note";
const isDrift = (change) => change.verdict === "error" || change.verdict === "warning";
const isTensor = (subject) => "track" in subject;
const typeText = (tensor) => [(tensor.dtype || "?") + tensor.shape, tensor.datatype, tensor.layout].filter(Boolean).join(" ");
const changeText = ({ facet, before, after }) => `${facet} ${before || "none"} → ${after || "none"}`;
const verdictText = (change) => VERDICTS[change.verdict].label + (change.word ? ` (${change.word})` : "");
const gravest = (changes) => Object.keys(VERDICTS).find((verdict) => changes.some((change) => change.verdict === verdict));

for (const view of FINDINGS) {
  if (view.shown_at === null) continue;
  view.subject = graphAt(view.shown_at).named.get(view.finding.tensor) ?? nodeNamed(view.shown_at, view.finding.node);
  if (view.subject) (view.subject.findings ??= []).push(view);
}

const findingsAt = (column, subject) => (subject.findings ?? []).filter((view) => view.shown_at === column);
// The gravest verdict among these changes and the subject's findings, or "".
const verdictAt = (column, subject, changes = []) =>
  gravest([...changes, ...findingsAt(column, subject).map(({ finding }) => ({ verdict: finding.severity }))]) ?? "";

// The node of the graph before that made the same tensor.
function formerNode(node) {
  const continued = node.outputs.find((tensor) => tensor.parent?.track === tensor.track);
  return continued?.parent.producer;
}

// What the step did to a node: "new", "changed" or nothing.
function nodeEdit(column, node) {
  if (!isEdited(column)) return "";
  const former = formerNode(node);
  if (!former) return "new";
  const settings = ({ op, attrs }) => JSON.stringify([op, [...attrs].sort()]);
  return settings(former) === settings(node) ? "" : "changed";
}

// The tensor at each step, or undefined: back through its ancestors, then on along its own row.
function historyOf(column, tensor) {
  const own = STEPS[column].graph;
  const line = GRAPHS.map((graph, number) => (number >= own ? graph.tracks.get(tensor.track) : undefined));
  for (let number = own; number > 0; number--) line[number - 1] = line[number]?.parent;
  return STEPS.map((step) => line[step.graph]);
}

const selection = {
  column: STEPS.length - 1,
  subject: undefined,
  listeners: [],
  // What was last chosen, and at which step. It outlives a step that lacks it.
  chosen: {},
  set(column, subject, chosen = { column, subject }) {
    Object.assign(this, { column, subject, chosen });
    this.listeners.forEach((listener) => listener());
  },
  // Goes to another step, and stays with the tensor or node if it is there.
  moveTo(column) {
    const { subject, column: from } = this.chosen;
    const tensor = subject && (isTensor(subject) ? subject : subject.outputs[0]);
    const there = tensor && historyOf(from, tensor)[column];
    this.set(column, there && (isTensor(subject) ? there : there.producer), this.chosen);
  },
};

function changeChip(change, text = changeText(change)) {
  const title = `${changeText(change)}: ${verdictText(change)}`;
  return el(`span.chip.change.${change.verdict}`, { title }, `${VERDICTS[change.verdict].mark} ${text}`);
}

const legend = (...more) => el("p.legend", {},
  Object.entries(VERDICTS).map(([verdict, { mark, label }]) => el("span", {}, el(`span.chip.change.${verdict}`, {}, mark), label)), more);
