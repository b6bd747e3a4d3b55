"use strict";

/** A row for each key that any engine has, and a column for each engine. */
function byEngine(heading, engines, field, cell, label = (key) => key) {
  const keys = [...new Set(engines.flatMap(({ coverage }) => Object.keys(coverage[field])))];
  if (!keys.length) return empty("None.");
  return table([heading, ...engines.map(({ engine }) => ` ${engine}`)], keys.map((key) => [
    label(key),
    ...engines.map(({ coverage }) => {
      const value = own(coverage[field], key);
      return value === undefined ? h("span.muted", null, "–") : cell(value, coverage);
    }),
  ]));
}

const reasons = (engines, field) => byEngine("Reason", engines, field,
  (times, { cases }) => h("span.nowrap", null, count(times), " ", h("span.muted", null, `(${percent(times / cases)})`)),
  (reason) => h("div.wide", null, reason));

/** How many of the compared ops have met each size, each layout, and several threads. */
function withOpsByReach({ engine, coverage }) {
  const ops = Object.values(coverage.reach);
  const share = (meets) => [ops.filter(meets).length, ops.length];
  const layouts = [...new Set(ops.flatMap((op) => op.layouts))].sort();
  const met = Object.fromEntries([
    ...coverage.size_classes.map((_, i) => [`${sizeClass(coverage, i)} elements`, share((op) => op.sizes[i] > 0)]),
    ...layouts.map((name) => [`layout ${name}`, share((op) => op.layouts.includes(name))]),
    ["several threads", share((op) => op.threaded > 0)],
  ]);
  return { engine, coverage: { met } };
}

const opsMeter = ([met, all]) => meter(met / Math.max(all, 1), `${met}/${all}`);

function kinks(engines) {
  const rows = new Map();
  engines.forEach(({ coverage }, column) => {
    for (const { op, at, slope } of coverage.kinks) {
      const key = `${op} at ${at}`;
      if (!rows.has(key)) rows.set(key, engines.map(() => []));
      rows.get(key)[column].push(slope);
    }
  });
  if (!rows.size) return empty("No case landed on a kink.");
  const described = [...rows].map(([kink, slopes]) => {
    const texts = slopes.map((list) => list.sort().join(", "));
    return { kink, texts, differ: new Set(texts.filter(Boolean)).size > 1 };
  }).sort((a, b) => b.differ - a.differ || a.kink.localeCompare(b.kink));
  return table(["Slope of", ...engines.map(({ engine }) => `#${engine}`)],
    described.map(({ kink, texts, differ }) => [
      [h("code", null, kink), differ && [" ", h("span.badge.flaky", null, "≠ engines differ")]],
      ...texts.map((text) => text || h("span.muted", null, "–")),
    ]));
}

filteredPage("Coverage", `What the cases of each engine's ${windowText()} exercised.`, [engineChoice()], () => {
  const engines = chosenEngines();
  return [
    section("Share of cases, by feature",
      byEngine("Cases with", engines, "shares", (share) => meter(share, percent(share)))),
    section("Ops, by where they were compared",
      byEngine("Ops compared", engines, "contexts", opsMeter)),
    section("Ops, by size and layout",
      h("p.note", null, "A cell of the heat map shows these for one op."),
      byEngine("Ops compared with", engines.map(withOpsByReach), "met", opsMeter)),
    section("Inconclusive cases", reasons(engines, "inconclusive_reasons")),
    section("Unsupported cases", reasons(engines, "unsupported_reasons")),
    section("Kink conventions",
      h("p.note", null, "On a kink no engine is wrong. These are the slopes that each chose."),
      kinks(engines)),
  ];
});
