// The views of a build, their tabs, and the keys that work everywhere. A view is made when first shown.

const staticView = (content) => () => ({ element: el("div.page", {}, content()) });
const noGraph = staticView(() => [buildVerdict(), el("p.empty", {}, "This build saved no graph.")]);
const VIEWS = new Map([
  ["Timeline", STEPS.length ? () => new TimelineView() : noGraph],
  ["Graph", STEPS.length ? () => new GraphView() : staticView(() => el("p.empty", {}, "This build saved no graph."))],
  ["Findings", () => new FindingsView()],
  ["Layers", staticView(layersPage)],
  ["FIFOs", staticView(fifosPage)],
  HARDWARE.choices.length > 0 && ["Choices", () => new ChoicesView()],
].filter(Boolean).map(([name, make]) => [name, { name, make }]));
const VIEW_NAMES = [...VIEWS.keys()];
let shownView;

function showView(name) {
  const isOther = shownView?.name !== name;
  const focusLeaves = isOther && shownView?.panel.contains(document.activeElement);
  shownView = VIEWS.get(name);
  for (const { tab, panel } of VIEWS.values()) {
    const shown = tab === shownView.tab;
    fill(tab, { "aria-selected": shown, tabindex: shown ? 0 : -1 }, []);
    panel.hidden = !shown;
  }
  if (!shownView.view) {
    shownView.view = shownView.make();
    shownView.panel.append(shownView.view.element);
  }
  document.body.dataset.view = name;
  shownView.view.update?.();
  if (focusLeaves) (shownView.view.frame ?? shownView.tab).focus();
  if (isOther) address.write(true);
}

// After a click, the arrow keys belong to the graph and not to the row of tabs.
function onTabClick(name, event) {
  showView(name);
  if (event.detail) shownView.view.frame?.focus();
}

function onTabKey(event) {
  const move = { ArrowRight: 1, ArrowLeft: VIEW_NAMES.length - 1 }[event.key];
  if (!move || event.altKey) return;
  event.stopPropagation();
  showView(VIEW_NAMES[(VIEW_NAMES.indexOf(shownView.name) + move) % VIEW_NAMES.length]);
  shownView.tab.focus();
}

function leaveField(field) {
  if (field.type === "search") {
    field.value = "";
    field.dispatchEvent(new Event("input"));
  }
  (shownView.view.frame ?? shownView.tab).focus();
}

function onPageKey(event) {
  const { key, target } = event;
  if (event.metaKey || (event.ctrlKey && !event.altKey)) return;
  if (target.matches("input[type=search], select")) {
    if (key === "Escape") leaveField(target);
    return;
  }
  const column = selection.column + { "[": -1, "]": 1 }[key];
  if (STEPS[column]) selection.moveTo(column);
  else if (/^[1-9]$/.test(key) && key <= VIEWS.size && !event.altKey) showView(VIEW_NAMES[key - 1]);
  else if (key === "/" && shownView.view.search) shownView.view.search.focus();
  else if (key === "Escape") selection.set(selection.column, undefined);
  else return shownView.view.onKey?.(event);
  event.preventDefault();
}

for (const entry of VIEWS.values()) {
  const { name } = entry;
  const count = name === "Findings" && FINDINGS.length > 0 && el(`span.chip.${FINDINGS[0].finding.severity}`, {}, FINDINGS.length);
  entry.tab = el("button", { type: "button", role: "tab", id: `tab-${name}`, "aria-controls": name, onclick: (event) => onTabClick(name, event), onkeydown: onTabKey }, name, count);
  entry.panel = el("section", { id: name, role: "tabpanel", "aria-labelledby": `tab-${name}` });
  document.getElementById("tabs").append(entry.tab);
  document.getElementById("main").append(entry.panel);
}
addEventListener("keydown", onPageKey);
selection.listeners.push(drawInspector, () => shownView.view.update?.(), () => address.write(false));
const firstError = FINDINGS.find((view) => view.finding.severity === "error" && view.subject);
const opening = { view: VIEWS.has("Choices") ? "Choices" : "Timeline", column: firstError?.shown_at ?? selection.column, subject: firstError?.subject };
addEventListener("popstate", () => address.follow(opening));
address.follow(opening);
document.body.dataset.ready = Math.round(performance.now());
