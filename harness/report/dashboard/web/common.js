// What all pages share. These are classic scripts, as browsers load no module from disk.
// Text from the store enters a page only as a text node or as an attribute's value.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const ROOT = document.body.dataset.root;
const TYPES = ["f64", "f32", "f16", "bf16", "c128", "c64"];
const PAGES = [
  ["index.html", "Morning"],
  ["findings.html", "Findings"],
  ["heatmap.html", "Heat map"],
  ["coverage.html", "Coverage"],
  ["trends.html", "Trends"],
];
const DOWNLOADS = [
  "data.json", "findings.csv", "nights.csv", "coverage.csv", "junit.xml", "summary.md",
];
const GLYPHS = { new: "▲", regressed: "↺", known: "●", flaky: "≈", fixed: "✓" };
/** The worst first. */
const SEVERITIES = new Map([
  ["silent", "a plainly wrong value or gradient, at ordinary inputs"],
  ["corner", "plainly wrong, but only at a special point, in forward mode or at a higher order"],
  ["not-finite", "NaN or an infinity where the answer is finite"],
  ["error", "an exception, a refusal, a crash or a hang"],
  ["precision", "the right answer, with digits lost"],
]);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** `h("p.note", {title}, ...children)`. An attribute that is a function listens to that event. */
function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = filled(document.createElement(tag), attributes, children);
  node.classList.add(...classes);
  return node;
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function show(parent, ...children) {
  parent.replaceChildren();
  filled(parent, null, children);
}

/** An op may be called `constructor`. */
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const NUMBER = new Intl.NumberFormat("en");
const count = (number) => NUMBER.format(Math.round(number));
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${share < 0.01 ? Number((100 * share).toPrecision(2)) : Math.round(100 * share)}%`;
const utc = (time) => time.replace("T", " ").replace(/:\d\dZ$/, " UTC");

// Filters live in the address's fragment, so that a link or a reload keeps them.

const filter = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

function fragment(filters) {
  const text = String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value)));
  return text && `#${text}`;
}

const address = (page, filters = {}) => ROOT + page + fragment(filters);

function setFilters(changes) {
  const filters = { ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), ...changes };
  history.replaceState(null, "", fragment(filters) || location.pathname);
  dispatchEvent(new Event("hashchange"));
}

/** Runs now, and whenever the filters change. */
function follow(draw) {
  draw();
  addEventListener("hashchange", draw);
}

function bound(control, name) {
  control.addEventListener("input", () => setFilters({ [name]: control.value }));
  follow(() => {
    if (control.value !== filter(name)) control.value = filter(name);
  });
  return control;
}

/** An option is a value, or a value and its label. */
function choice(label, name, options) {
  const items = options.map((item) => (Array.isArray(item) ? item : [item, item]));
  const select = h("select", { name }, items.map(([value, text]) => h("option", { value }, text)));
  return h("label", null, label, bound(select, name));
}

const search = (placeholder) =>
  h("label.grow", null, "Search", bound(h("input", { type: "search", name: "q", placeholder }), "q"));

function matchesSearch(...texts) {
  const all = texts.join(" ").toLowerCase();
  return filter("q").toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

const engineChoice = () =>
  choice("Engine", "engine", [["", "all"], ...DATA.engines.map(({ engine }) => engine)]);

function chosenEngines() {
  const chosen = filter("engine");
  return DATA.engines.filter(({ engine }) => !chosen || engine === chosen);
}

const badge = (status) => h(`span.badge.${status}`, null, `${GLYPHS[status]} ${status}`);
const severityOf = ({ severity }) =>
  h(`span.severity.${severity}`, { title: SEVERITIES.get(severity) }, severity);
const webLink = (url) => /^https?:\/\//.test(url) && h("a", { href: url, rel: "noreferrer" }, url);
const findingLink = (finding) => h("a.title", { href: ROOT + finding.page }, finding.title);
const empty = (text) => h("p.empty", null, text);
const section = (title, ...children) => h("section", null, h("h2", null, title), children);
const windowText = () => `last ${DATA.window === 1 ? "night" : `${DATA.window} nights`}`;

const findingItem = (finding) =>
  h("li", null, badge(finding.status), " ", h("span.engine", null, finding.engine), " ",
    severityOf(finding), " ", findingLink(finding));

function markOf({ mark }) {
  if (!mark) return null;
  const twin = address("findings.html", { q: mark.duplicate_of, status: "all" });
  return h("div.mark", null,
    h("b", null, mark.duplicate_of ? ["Duplicate of ", h("a", { href: twin }, mark.duplicate_of)] : "Accepted"),
    mark.note && `: ${mark.note}`, " ", webLink(mark.link));
}

/** Adds rows a batch at a time, as the reader nears the end: all at once can take seconds. */
function growing(items, batch, row) {
  const body = h("tbody");
  const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && grow());
  function grow() {
    const start = body.rows.length;
    watcher.disconnect();
    body.append(...items.slice(start, start + batch).map(row));
    if (body.rows.length < items.length) watcher.observe(body.lastChild);
  }
  grow();
  return body;
}

/** A heading that starts with `#` is that of a column of numbers. */
function table(headings, items, cells = (item) => item) {
  const kind = (column) => (headings[column].startsWith("#") ? ".number" : "");
  return h("div.card.scroll", null, h("table", null,
    h("thead", null, h("tr", null,
      headings.map((text, i) => h(`th${kind(i)}`, { scope: "col" }, text.replace(/^#/, ""))))),
    growing(items, 200, (item) =>
      h("tr", null, cells(item).map((cell, i) => h(`td${kind(i)}`, null, cell))))));
}

function meter(share, text) {
  const bar = h("span");
  bar.style.width = `${100 * share}%`;
  return h("span.meter", null, h("span.track", null, bar), h("span", null, text));
}

/** Draws the frame, and returns the element for the page's content. */
function frame(title) {
  document.title = `${title} · gradfuzz`;
  const here = location.pathname.split("/").pop().replace(/\.html$/, "") || "index";
  const links = h("nav");
  follow(() => show(links, PAGES.map(([page, name]) => h("a", {
    href: address(page, { engine: filter("engine") }),
    "aria-current": (ROOT ? page === "findings.html" : page === `${here}.html`) && "page",
  }, name))));
  const main = h("main");
  document.body.append(
    h("header", null, h("div", null,
      h("a.brand", { href: address("index.html") }, h("span", null, "∂"), "gradfuzz"), links)),
    main,
    h("footer", null, `Written ${utc(DATA.written)}`,
      DOWNLOADS.map((file) => h("a", { href: ROOT + file }, file))));
  return main;
}

/** A page with a heading and filters, whose content `draw` gives anew when they change. */
function filteredPage(title, lead, controls, draw) {
  const content = h("div", { id: "content" });
  show(frame(title), h("h1", null, title), h("p.lead", null, lead),
    h("div.filters", null, controls), content);
  follow(() => show(content, draw()));
}

/** The range of elements that a class of sizes stands for. */
function sizeClass({ size_classes: least }, i) {
  if (i + 1 === least.length) return `${count(least[i])} or more`;
  return `${count(least[i])} to ${count(least[i + 1] - 1)}`;
}
