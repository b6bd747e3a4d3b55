"use strict";

const STATUS_ORDER = ["new", "regressed", "flaky", "known", "fixed"];
const GROUPS = new Map([
  ["", ["open", ({ status }) => status !== "fixed"]],
  ["alarm", ["newly wrong", ({ news }) => news === "new" || news === "regressed"]],
  ["just-fixed", ["just fixed", ({ news }) => news === "fixed"]],
  ...STATUS_ORDER.map((name) => [name, [name, ({ status }) => status === name]]),
  ["marked", ["marked", ({ mark }) => mark !== null]],
  ["all", ["all", () => true]],
]);

const VARIANTS = new Map();
for (const finding of DATA.findings.filter(({ folded }) => folded)) {
  const key = `${finding.variant_of} ${finding.engine}`;
  VARIANTS.set(key, [...(VARIANTS.get(key) ?? []), finding]);
}
const variantsOf = ({ id, engine }) =>
  (VARIANTS.get(`${id} ${engine}`) ?? []).flatMap((variant) => [variant, ...variantsOf(variant)]);

const isFound = (finding) =>
  matchesSearch(finding.id, finding.title, finding.summary, finding.mark?.note ?? "");

function chosenFindings() {
  const hasChosen = (finding) =>
    ["engine", "kind", "severity"].every((name) => !filter(name) || finding[name] === filter(name));
  const [, inGroup] = GROUPS.get(filter("status")) ?? GROUPS.get("");
  const rank = ({ status, severity }) =>
    STATUS_ORDER.indexOf(status === "regressed" ? "new" : status) * SEVERITIES.size +
    [...SEVERITIES.keys()].indexOf(severity);
  return DATA.findings
    .filter((finding) => !finding.folded && inGroup(finding) && hasChosen(finding) &&
      [finding, ...variantsOf(finding)].some(isFound))
    .sort((a, b) => rank(a) - rank(b) || b.hits - a.hits);
}

function findingRow(finding) {
  const variants = variantsOf(finding);
  const seen = (night, version) => [h("div.nowrap", null, night), h("div.muted", null, version)];
  return [
    badge(finding.status),
    severityOf(finding),
    h("span.engine", null, finding.engine),
    h("div.wide", null, findingLink(finding), " ", h("code.muted", null, finding.id),
      h("div.summary", null, finding.summary), markOf(finding),
      variants.length > 0 && h("details", null,
        h("summary", null, plural(variants.length, "other form")),
        h("ul.list", null, variants.map(findingItem)))),
    count(finding.hits + sum(variants, ({ hits }) => hits)),
    seen(finding.first_night, finding.first_version),
    seen(finding.last_night, finding.last_version),
  ];
}

filteredPage(
  "Findings",
  "Alarms come first, and then the worst. Each bug has one row, with its other forms under it.",
  [
    search("an op, a trigger, an id or a note"),
    engineChoice(),
    choice("Status", "status", [...GROUPS].map(([value, [label]]) => [value, label])),
    choice("Severity", "severity", [["", "all"], ...SEVERITIES.keys()]),
    choice("Kind", "kind", [["", "all"], ...[...new Set(DATA.findings.map(({ kind }) => kind))].sort()]),
  ],
  () => {
    const findings = chosenFindings();
    if (!findings.length) return empty("No finding matches.");
    return [
      h("p.note", null, plural(findings.length, "finding")),
      h("div.stacked", null,
        table(["Status", "Severity", "Engine", "Finding", "#Hits", "First seen", "Last seen"],
          findings, findingRow)),
    ];
  },
);
