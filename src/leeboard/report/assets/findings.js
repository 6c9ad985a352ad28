// The findings, each with a way to its place in the graph, and the verdict on the whole build.

const SEVERITIES = ["error", "warning", "note"];

function tally(views) {
  const counts = SEVERITIES.map((severity) => [views.filter((view) => view.finding.severity === severity).length, severity]);
  return counts.filter(([count]) => count).map(([count, severity]) => plural(count, severity)).join(", ");
}

function graphLink(column, subject, text = "Show in graph") {
  return button("link", () => (selection.set(column, subject), showView("Graph")), text);
}

function placeOf({ step, pass_name: pass, source }) {
  const line = source?.split(/[\\/]/).at(-1);
  return [step, pass && `pass ${pass}`, line].filter(Boolean).join(", ");
}

function findingCard(view) {
  const { severity, rule, message } = view.finding;
  return el(`article.finding.${severity}`, {},
    el("h3", {}, el(`span.chip.${severity}`, {}, `${severity}[${rule}]`), " ", message),
    el("pre", {}, view.text.split("\n").slice(1).map((line) => line.slice(2)).join("\n")),
    view.subject && graphLink(view.shown_at, view.subject));
}

const PROOFS = { proved: ["good", "✓"], sampled: ["warning", "~"], refuted: ["error", "✗"] };

function proofChip(word, short = false) {
  const [tone, mark] = PROOFS[word];
  return el(`span.chip.proof.${tone}`, { "aria-label": word }, short ? mark : word);
}

// How many steps hold on every input, and why each of the others was only sampled.
function proofSummary() {
  const judged = STEPS.filter((step) => step.proof);
  const proved = judged.filter((step) => step.proof === "proved").length;
  return judged.length > 0 && [
    el("p", { id: "proved" }, `${proved} of ${plural(judged.length, "step")} proved to keep the network's function on every input, ties aside.`),
    judged.filter((step) => step.proof === "sampled").map((step) => el("p", {}, proofChip(step.proof), ` ${step.name}: ${step.proof_note}`))];
}

function buildVerdict() {
  const [first] = FINDINGS.filter(isGrave);
  const gaps = DATA.gaps.map((gap) => el("p", {}, gap));
  const all = FINDINGS.length > 0 && button("link", () => showView("Findings"), `All findings: ${tally(FINDINGS)}`);
  const unfinished = { failed: "The build failed", running: "The build has not finished", stopped: "The build was stopped early" }[DATA.status];
  if (first?.finding.severity !== "error") {
    const unchecked = FINDINGS.find((view) => view.finding.rule === "not-checked");
    const headline = `${first ? "No errors" : "No drift"} in ${plural(STEPS.length, "step")}${unchecked ? ", but not all was checked" : ""}`;
    const told = [first, unchecked].filter(Boolean).map(({ finding }) => el("p", {}, el(`span.chip.${finding.severity}`, {}, finding.rule), " ", finding.message));
    const tone = ["failed", "running"].includes(DATA.status) || told.length || DATA.hardware.fit?.excess.length ? "warning" : "good";
    return banner(tone, unfinished ? `${unfinished}. ${headline}` : headline, told, proofSummary(), fitSummary(), gaps, el("p.links", {}, all));
  }
  const { finding } = first;
  return banner("error", finding.message,
    el("p", {}, el("span.chip.error", {}, finding.rule), ` ${unfinished ? `${unfinished} in` : "In"} ${placeOf(finding) || "this build"}`),
    facts([["why", finding.why], ["fix", finding.fix]]), gaps,
    el("p.links", {}, first.subject && graphLink(first.shown_at, first.subject), all));
}

class FindingsView {
  constructor() {
    this.search = el("input", { type: "search", placeholder: "Filter findings  /", "aria-label": "Filter findings", oninput: () => this.draw() });
    this.list = el("div.cards");
    this.element = el("div.page", {}, el("div.toolbar", {}, this.search, el("span.faint", {}, tally(FINDINGS))), this.list);
    this.draw();
  }

  draw() {
    const query = this.search.value.trim().toLowerCase();
    const shown = FINDINGS.filter((view) => view.text.toLowerCase().includes(query));
    replace(this.list, shown.length ? shown.map(findingCard) : el("p.empty", {}, "No findings."));
  }
}
