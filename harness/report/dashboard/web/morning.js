"use strict";

const MOST_LISTED = 10;
const DAY = 24 * 60 * 60 * 1000;

const untested = (engine, order) => engine.coverage.orders[order].untested;
const heatmapOf = (engine, order) =>
  address("heatmap.html", { engine, state: "untested", order });

function tile(kind, number, label, note, href) {
  return h(`a.card.tile.${number ? kind : "quiet"}`, { href },
    h("b", null, count(number)), h("span", null, label), h("small", null, note));
}

function tiles(engines) {
  const total = (name) => sum(engines, ({ counts }) => counts[name]);
  const list = (status) => address("findings.html", { engine: filter("engine"), status });
  const blind = (order) => sum(engines, (engine) => untested(engine, order));
  return h("div.tiles", null,
    tile("bad", total("new") + total("regressed"), "newly wrong",
      `${total("new")} new, ${total("regressed")} regressed`, list("alarm")),
    tile("good", total("fixed"), "fixed", "by the last night", list("just-fixed")),
    tile("warn", blind(1), "ops not tested", `at order 2, over all engines; ${count(blind(0))} at order 1`,
      heatmapOf(filter("engine"), "2")),
    tile("quiet", total("open"), "open findings", "known and accepted ones too", list("")));
}

function warnings(engines) {
  const lines = engines.flatMap(({ engine, warnings }) => warnings.map(({ text, detail }) =>
    [h("b", null, engine), `: ${text}`, detail && [": ", h("code", null, detail)]]));
  // If the nightly job itself has stopped, nothing else can say so.
  const days = Math.floor((Date.now() - Date.parse(DATA.written)) / DAY);
  if (days >= 2) lines.unshift(`This report was written ${days} days ago.`);
  return lines.length > 0 &&
    h("ul.warnings", null, lines.map((line) => h("li", null, h("span", null, line))));
}

function news(title, status, findings) {
  if (!findings.length) return null;
  const more = findings.length - MOST_LISTED;
  const href = address("findings.html", { engine: filter("engine"), status });
  return section(title, h("ul.card.news", { id: status },
    findings.slice(0, MOST_LISTED).map((finding) => h("li", null,
      badge(finding.status), h("span.engine", null, finding.engine),
      h("div", null, severityOf(finding), " ", findingLink(finding),
        h("div.summary", null, finding.summary)))),
    more > 0 && h("li.more", null, h("a", { href }, `and ${count(more)} more`))));
}

function engineRow(entry) {
  const { engine, nights, counts, coverage } = entry;
  const last = nights.at(-1);
  const findings = (name, status) => (counts[name]
    ? h(`a.count.${name}`, { href: address("findings.html", { engine, status }) }, count(counts[name]))
    : h("span.muted", null, "0"));
  const tested = (order) => {
    const { passing, failing, untested } = coverage.orders[order];
    const all = passing + failing + untested;
    return h("a.plain", { href: heatmapOf(engine, String(order + 1)) },
      meter((passing + failing) / Math.max(all, 1), `${passing + failing}/${all}`));
  };
  const missing = TYPES.filter((type) => !coverage.types.includes(type));
  return [
    [h("b.nowrap", null, engine), h("div.muted", null, last ? `${last.version} · ${last.night}` : "no night")],
    h("a.plain.nowrap", { href: address("trends.html", { engine }) },
      count(last?.compared ?? 0), sparkline(nights.map((night) => night.compared))),
    findings("new", "new"), findings("regressed", "regressed"), findings("fixed", "just-fixed"),
    findings("open", ""), tested(0), tested(1), missing.join(", ") || "none",
  ];
}

function morning() {
  const engines = chosenEngines();
  if (!engines.length) return [h("h1", null, "No night yet"), empty("The store has no campaign on this engine.")];
  const names = new Set(engines.map(({ engine }) => engine));
  const findings = DATA.findings.filter(({ engine, folded }) => names.has(engine) && !folded);
  const wrong = findings.filter(({ news }) => news !== "fixed");
  const began = engines.map(({ nights }) => nights.at(-1)?.started ?? "").sort().at(-1);
  const alerts = warnings(engines);
  const calm = alerts ? "No new finding, but see the warnings" : "Nothing new is wrong";
  return [
    h("h1", null, wrong.length ? `${plural(wrong.length, "finding")} to look at` : calm),
    h("p.lead", null, plural(engines.length, "engine"), began && ` · the latest night began ${utc(began)}`,
      filter("engine") && [" · ", h("a", { href: "#" }, "show all engines")]),
    tiles(engines),
    alerts,
    news("Newly wrong", "alarm", wrong),
    news("Fixed", "just-fixed", findings.filter(({ news }) => news === "fixed")),
    section("Engines",
      table(["Engine", "#Cases compared", "#New", "#Regressed", "#Fixed", "#Open", "Ops at order 1",
        "Ops at order 2", "Types not tested"], engines.map(engineRow)),
      h("p.note", null, `Ops and types are those of each engine's ${windowText()}, `,
        "out of the ops that it is not known to lack.")),
  ];
}

const main = frame("Morning");
follow(() => show(main, morning()));
