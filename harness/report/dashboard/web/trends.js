"use strict";

function trendsOf({ engine, nights: all }) {
  const nights = all.slice(-Number(filter("nights")));
  if (!nights.length) return section(engine, empty("No campaign has run."));
  const of = (name) => nights.map((night) => night[name]);
  return section(engine, h("div.charts", null,
    chart("Cases compared", nights, [of("compared")]),
    chart("Cases a second", nights, [nights.map(({ cases, seconds }) => (seconds ? cases / seconds : 0))]),
    chart("Ops at order 1 / 2 (dashed)", nights, [of("first_order_ops"), of("second_order_ops")]),
    chart("Open findings", nights, [of("open_findings")])));
}

filteredPage(
  "Trends",
  "One step for each night. Point at a night to read it. Cases a second are those of one shard.",
  [engineChoice(), choice("Nights", "nights", [["", "all"], ...["7", "30", "90"].map((n) => [n, `last ${n}`])])],
  () => chosenEngines().map(trendsOf),
);
