// The points of `leeboard explore`: frame rate against resources.

class ChoicesView {
  constructor() {
    const { choices } = HARDWARE;
    const kinds = Object.keys(choices[0].resources).filter((kind) => choices.some((choice) => choice.resources[kind]));
    this.kind = el("select", { id: "resource", "aria-label": "Resource", onchange: () => this.draw() }, kinds.map((kind) => el("option", {}, kind)));
    this.chart = el("div.overview");
    this.rows = choices.map((choice) => el("tr", { onclick: () => this.choose(choice) },
      el("th.number", { scope: "row" }, el("button.plain", { type: "button" }, formatNumber(choice.rate))),
      [choice.cycles, choice.latency, ...kinds.map((kind) => choice.resources[kind])].map((value) => el("td.number", {}, formatNumber(value))),
      el("td", {}, boardList(choice.boards))));
    const headings = ["frames a second", "cycles a frame", "latency", ...kinds].map((text) => [text, "number"]);
    this.element = el("div.page", {}, el("div.toolbar", {}, el("label", {}, "Frame rate against ", this.kind)), this.chart, table([...headings, ["fits"]], this.rows));
    this.choose(choices[0]);
  }

  choose(choice) {
    this.chosen = choice;
    HARDWARE.choices.forEach((each, place) => this.rows[place].classList.toggle("selected", each === choice));
    this.draw();
  }

  draw() {
    const { choices } = HARDWARE;
    const [kind, { chosen }] = [this.kind.value, this];
    const amount = (choice) => choice.resources[kind] ?? 0;
    const amounts = choices.map(amount);
    const isWide = Math.min(...amounts) > 0 && Math.max(...amounts) > 10 * Math.min(...amounts);
    const dot = (x, y, choice, classes, r) => svg(`circle.${classes}`, { cx: x(amount(choice)), cy: y(choice.rate), r, onclick: () => this.choose(choice) },
      svg("title", {}, `${formatNumber(choice.rate)} frames a second, ${formatNumber(amount(choice))} ${kind}`));
    replace(this.chart,
      plot({
        title: `Frame rate against estimated ${kind}`, xLabel: kind, yLabel: "frames a second", width: 520, height: 270,
        xTicks: isWide ? logTicksFor(amounts) : ticksFor([0, ...amounts], true), yTicks: logTicksFor(choices.map((choice) => choice.rate)),
      }, (x, y) => [
        svg("path.curve", { d: `M${choices.map((choice) => `${x(amount(choice))} ${y(choice.rate)}`).join("L")}` }),
        choices.map((choice) => dot(x, y, choice, "point", 5)),
        dot(x, y, chosen, "chosen", 9),
      ]),
      card("choice", `${formatNumber(chosen.rate)} frames a second`, el("p", {}, "To build it:"), el("pre.command", {}, chosen.command),
        el("p", {}, `By the estimate, it fits ${chosen.boards.join(", ") || "no known board"}.`)));
  }
}
