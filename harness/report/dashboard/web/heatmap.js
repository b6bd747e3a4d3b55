"use strict";

const STATES = {
  passing: ["✓", "passing"],
  failing: ["✕", "failing"],
  unsupported: ["–", "unsupported"],
  untested: ["?", "never tested"],
};
const CELLS_AT_ONCE = 2500;
const UNTESTED = { state: "untested" };

const cellAt = (op, { engine, type, order }) =>
  own(engine.coverage.cells, op.name)?.[type][order - 1] ?? UNTESTED;
const swatch = (state) => h(`span.cell.${state}`, null, STATES[state][0]);

/** Unless more are asked for, a type that an engine has never run would be one blank column. */
function typesOf({ coverage }) {
  const chosen = filter("type");
  if (chosen) return TYPES.filter((type) => chosen === "all" || type === chosen);
  const fails = (type) => Object.values(coverage.cells).some((row) => row[type].some((cell) => cell.findings));
  const types = TYPES.filter((type) => coverage.types.includes(type) || fails(type));
  return types.length ? types : TYPES.slice(0, 1);
}

function chosenColumns() {
  const orders = [1, 2, 3].filter((order) => !filter("order") || filter("order") === String(order));
  return chosenEngines().flatMap((engine) =>
    typesOf(engine).flatMap((type) => orders.map((order) => ({ engine, type, order }))));
}

/** Neighbours for which `same` holds, in groups. */
function runs(items, same) {
  const groups = [];
  for (const item of items) {
    if (groups.length && same(groups.at(-1)[0], item)) groups.at(-1).push(item);
    else groups.push([item]);
  }
  return groups;
}

function head(columns) {
  const row = (label, same, text) => h("tr", null, h("th.op", null, label),
    runs(columns, same).map((group) =>
      h("th", { colspan: group.length, class: group[0].edge }, text(group[0]))), h("th"));
  return h("thead", null,
    row("", (a, b) => a.engine === b.engine, ({ engine }) => engine.engine),
    row("type", (a, b) => a.engine === b.engine && a.type === b.type, ({ type }) => type),
    row("order", () => false, ({ order }) => order));
}

function opRow(op, columns) {
  return h("tr", { "data-op": op.name }, h("th.op", { scope: "row", title: op.name }, op.name),
    columns.map((column) => {
      const { state, calls = 0 } = cellAt(op, column);
      const title = `${op.name} on ${column.engine.engine}, ${column.type}, order ${column.order}: ` +
        `${STATES[state][1]}, ${plural(calls, "call")}`;
      const heat = calls >= 1000 ? 3 : calls >= 30 ? 2 : 1;
      return h("td", { class: column.edge },
        h("button", { class: `cell ${state} heat${heat}`, title, "aria-label": title }, STATES[state][0]));
    }), h("td"));
}

function heatmap() {
  const columns = chosenColumns();
  columns.forEach((column, i) => {
    const before = columns[i - 1];
    column.edge = before?.engine !== column.engine ? "edge" : before.type !== column.type && "gap";
  });
  const [state, family] = [filter("state"), filter("family")];
  const ops = DATA.ops.filter((op) => matchesSearch(op.name) && (!family || op.family === family) &&
    (!state || columns.some((column) => cellAt(op, column).state === state)));
  if (!ops.length || !columns.length) return empty("No op matches.");
  const rows = runs(ops, (a, b) => a.family === b.family)
    .flatMap((group) => [{ family: group[0].family }, ...group]);
  const click = ({ target }) => {
    if (!target.matches("button")) return;
    const { engine, type, order } = columns[target.parentNode.cellIndex - 1];
    setFilters({ cell: [target.closest("tr").dataset.op, type, order, engine.engine].join(",") });
  };
  return [
    h("p.legend", null,
      Object.entries(STATES).map(([name, [, text]]) => h("span", null, swatch(name), text)),
      h("span.muted", null, `${plural(ops.length, "op")}; a deeper shade means more calls`)),
    h("div.card.map", null, h("table", { click }, head(columns),
      growing(rows, Math.ceil(CELLS_AT_ONCE / columns.length), (item) => (item.name
        ? opRow(item, columns)
        : h("tr.family", null, h("th.op", null, item.family), h("td", { colspan: columns.length + 1 })))))),
  ];
}

function corners(op, cell) {
  if (!op.corners.length) return empty("The corners of a plugin's op are not known.");
  const mask = BigInt(`0x${cell.corners ?? 0}`);
  const list = (title, met) => {
    const names = op.corners.filter((_, i) => Boolean((mask >> BigInt(i)) & 1n) === met);
    return names.length > 0 && [
      h("h3", null, `${title} (${names.length} of ${op.corners.length})`),
      h(`ul.chips.${met ? "met" : "unmet"}`, null, names.map((name) => h("li", null, name))),
    ];
  };
  return [list("Corners not covered", false), list("Covered", true)];
}

/** Over all types and orders. */
function sizesAndLayouts(op, { coverage }) {
  const reach = own(coverage.reach, op.name);
  return reach && [
    h("h3", null, "Sizes compared, in any type"),
    table(["Elements", "#Calls"], reach.sizes.map((calls, i) => [sizeClass(coverage, i), count(calls)])),
    h("h3", null, "Layouts compared"),
    h("ul.chips.layouts", null, reach.layouts.map((name) => h("li", null, name))),
    h("p", null, `${plural(reach.threaded, "call")} ran with several threads.`),
  ];
}

function cellDetails() {
  // An engine's name may hold a comma, so it comes last.
  const [name, type, order, ...rest] = filter("cell").split(",");
  const op = DATA.ops.find((item) => item.name === name);
  const engine = DATA.engines.find((item) => item.engine === rest.join(","));
  if (!op || !engine || !TYPES.includes(type) || !["1", "2", "3"].includes(order)) return null;
  const cell = cellAt(op, { engine, type, order });
  const findings = DATA.findings.filter((item) =>
    item.engine === engine.engine && cell.findings?.includes(item.id));
  return [
    h("button.action", { click: () => setFilters({ cell: "" }) }, "Close"),
    h("h2", null, `${name} on ${engine.engine}, ${type}, order ${order}`),
    h("p", null, swatch(cell.state), ` ${STATES[cell.state][1]}: `,
      `${plural(cell.calls ?? 0, "call")} compared in the ${windowText()}`),
    h("ul.list", null, findings.map(findingItem)),
    cell.state !== "unsupported" && corners(op, cell),
    sizesAndLayouts(op, engine),
  ];
}

const CONTROLS = ["q", "engine", "type", "order", "state", "family"];
const content = h("div", { id: "content" });
const dialog = h("dialog.card", {
  cancel: () => setFilters({ cell: "" }),
  click: ({ target }) => target === dialog && setFilters({ cell: "" }),
});
show(frame("Heat map"),
  h("h1", null, "Heat map"),
  h("p.lead", null, `Each op on each engine, over the engine's ${windowText()}. A cell opens its counts and corners.`),
  h("div.filters", null,
    search("an op"),
    engineChoice(),
    choice("Type", "type", [["", "those in use"], "all", ...TYPES]),
    choice("Order", "order", [["", "all"], "1", "2", "3"]),
    choice("State", "state", [["", "any"], ...Object.entries(STATES).map(([name, [, text]]) => [name, text])]),
    choice("Family", "family", [["", "all"], ...new Set(DATA.ops.map(({ family }) => family))])),
  content, dialog);

let drawn = null;
follow(() => {
  // Opening a cell must not lose the reader's place in the map.
  const wanted = JSON.stringify(CONTROLS.map(filter));
  if (wanted !== drawn) show(content, heatmap());
  drawn = wanted;
  const details = cellDetails();
  show(dialog, h("div", null, details));
  if (!details) dialog.close();
  else if (!dialog.open) dialog.showModal();
});
