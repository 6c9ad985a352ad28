"use strict";
// Building elements. Text only ever enters the page as text nodes, never as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

// `spec` is a tag with classes: "td.number.faint".
const builder = (create) => (spec, attributes = {}, ...children) => {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, attributes, children);
};
const el = builder((tag) => document.createElement(tag));
const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

function replace(parent, ...children) {
  parent.replaceChildren();
  return fill(parent, {}, children);
}

const button = (classes, onclick, ...children) => el(`button.${classes}`, { type: "button", onclick }, children);
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 13)}…${text.slice(-12)}` : text);
const plural = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const abridged = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
const greatest = (values, least = 0) => values.reduce((a, b) => (b > a ? b : a), least);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const GROUPED = new Intl.NumberFormat("en-US");

function formatNumber(given) {
  if (given === null || given === undefined) return "–";
  const value = Number(given);
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  if (size >= 1e12 || (size < 1e-3 && size > 0)) return value.toExponential(2);
  if (Number.isInteger(value) || size >= 1000) return GROUPED.format(Math.round(value) || 0);
  return String(Number(value.toPrecision(4)));
}

// Lets a long name break after its underscores.
const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, el("wbr")]);

function facts(rows) {
  const given = rows.filter((row) => row && row[1]);
  return el("dl", {}, given.map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]));
}

function table(headings, rows) {
  const head = headings.map(([text, classes = ""]) => el(`th.${classes}`, { scope: "col" }, el("span", {}, text)));
  const whole = el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, rows));
  walkWithArrows(whole);
  return el("div.sheet", {}, whole);
}

// A click on a heading sorts by that column's `values`, the largest first; a second reverses
// that, and a third gives the order that the rows came in.
function sortableTable(headings, rows, values) {
  const sheet = table(headings, rows);
  const cells = [...sheet.querySelectorAll("thead th")];
  const compare = (a, b) => (typeof a === "string" ? b.localeCompare(a, "en", { numeric: true }) : (a ?? -1) - (b ?? -1));
  cells.forEach((cell, column) => replace(cell, button("plain.sort", () => {
    const turns = typeof values[0][column] === "string" ? ["ascending", "descending", "none"] : ["descending", "ascending", "none"];
    const turn = (turns.indexOf(cell.ariaSort) + 1) % turns.length;
    const places = rows.map((_, place) => place).sort((a, b) => [-1, 1, 0][turn] * compare(values[a][column], values[b][column]));
    cells.forEach((each) => (each.ariaSort = each === cell ? turns[turn] : null));
    sheet.querySelector("tbody").append(...places.map((place) => rows[place]));
  }, cell.firstChild)));
  return sheet;
}

// A table is one stop for Tab; the arrow keys move among the buttons in its body.
function walkWithArrows(grid) {
  const buttons = () => [...grid.querySelectorAll("tbody button")];
  buttons().forEach((stop, place) => (stop.tabIndex = place ? -1 : 0));
  grid.addEventListener("focusin", ({ target }) => target.matches("tbody :focus-visible") && uncover(grid, target));
  grid.addEventListener("keydown", (event) => {
    const row = event.target.closest("tbody tr");
    if (!row) return;
    const stops = buttons();
    const place = stops.indexOf(event.target);
    const rows = [...grid.querySelectorAll("tbody tr:not([hidden])")];
    const target = {
      ArrowDown: rows[rows.indexOf(row) + 1]?.querySelector("button"),
      ArrowUp: rows[rows.indexOf(row) - 1]?.querySelector("button"),
      ArrowRight: stops[place + 1],
      ArrowLeft: stops[place - 1],
      Home: stops[0],
      End: stops.at(-1),
    }[event.key];
    if (!target) return;
    event.preventDefault();
    stops.forEach((stop) => (stop.tabIndex = stop === target ? 0 : -1));
    target.focus();
    uncover(grid, target);
  });
}

// A browser takes an element for visible though the headings or the first column lie over it.
function uncover(grid, element) {
  const [first] = element.closest("tr").cells;
  element.style.scrollMarginTop = `${grid.tHead.offsetHeight + 4}px`;
  element.style.scrollMarginLeft = `${first.contains(element) ? 0 : first.offsetWidth + 4}px`;
  element.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function banner(tone, headline, ...rest) {
  return el(`section.verdict.${tone}`, { id: "verdict" }, el("h2", {}, headline), rest);
}

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = getComputedStyle(root).colorScheme === "dark";
  root.dataset.theme = dark ? "light" : "dark";
});
