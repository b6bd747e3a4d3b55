"use strict";

const { finding, evidence } = DATA;
const FIRST_WRONG = evidence.first_wrong_statement ?? null;

/** After the title and the inputs, each line that is not indented starts a statement, but for `else`. */
function programText() {
  const lines = evidence.program.trimEnd().split("\n");
  let statement = -1 - (DATA.case.title ? 1 : 0) - (DATA.case.inputs?.length ?? 0);
  return h("pre.program", null, lines.map((line) => {
    if (!line.startsWith(" ") && line !== "else:") ++statement;
    return h(statement === FIRST_WRONG ? "mark" : "span", null, `${line}\n`);
  }));
}

function program() {
  const panel = (content, missing) => h("div.card.scroll.panel", null, content || empty(missing));
  return section("Program",
    h("div.pair", null,
      panel(evidence.program && programText(), "The store does not have the program's text."),
      panel(DATA.case.outputs && graph(DATA.case, DATA.views, FIRST_WRONG), "The store's case cannot be read.")),
    h("p.note", null, FIRST_WRONG === null
      ? "No one statement is to blame."
      : "✕ marks the first statement at which the engine goes wrong."));
}

function values() {
  const { defect } = evidence;
  if (!defect) return null;
  const message = defect.message && h("pre.card.message", null, defect.message);
  if (!defect.tensor) return section("What the engine said", message || empty(defect.summary));
  const number = (value) => h("code", null, String(value));
  const ball = (name, answer, otherwise) => (answer
    ? [name, number(answer.value), `± ${typeof answer.error === "number" ? answer.error.toPrecision(2) : answer.error}`]
    : [name, otherwise, ""]);
  const isDerivative = finding.kind.endsWith("derivative");
  const rows = [
    [h("b", null, finding.engine), h("b.wrong", null, number(defect.engine ?? "no gradient")), ""],
    ball(isDerivative ? "exact jets" : "reference", defect.exact),
    isDerivative && ball("finite differences", defect.finite_differences, "no stencil fits"),
    ["LibTorch as oracle", defect.libtorch === null ? "no answer" : number(defect.libtorch), ""],
  ];
  const element = defect.tensor + (defect.index.length ? `[${defect.index.join(", ")}]` : "");
  return section(`The engine against the oracles, at ${element}`,
    table(["Source", "Value", "Error bound"], rows.filter(Boolean)), message);
}

function timeline() {
  if (!DATA.history.length) return section("History", empty("No night has seen it."));
  return section("History", table(["Status", "Nights", "Version", "#Hits"],
    [...DATA.history].reverse().map(({ status, from, to, nights, version, hits }) =>
      [badge(status), nights === 1 ? from : `${from} to ${to} (${nights})`, version, count(hits)])));
}

/** Where the browser gives no clipboard, as over plain http, the text is selected and copied. */
async function copy(block, button) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(block.textContent);
  } catch {
    getSelection().selectAllChildren(block);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function copyable(id, title, text) {
  const block = h("pre.card.source", { id, tabindex: 0 }, text);
  const button = h("button.action", { id: `copy-${id}`, click: () => copy(block, button) }, "Copy");
  return h("section", null, button, h("h2", null, title), block);
}

function snippet() {
  if (!evidence.snippet) return null;
  const part = copyable("snippet", "To reproduce", evidence.snippet.source);
  const right = evidence.defect?.exact;
  part.append(
    h("p.note", null, `On ${evidence.engine.name} ${evidence.engine.version}, it gave:`),
    h("pre.card.message", { id: "snippet-output" }, evidence.snippet.output));
  if (right) part.append(h("p.note", null, `The right value is ${right.value}.`));
  return part;
}

/** With the reproducer in a fence that nothing in it can close. */
function bugReport() {
  if (!DATA.repro) return DATA.report;
  const { name, source } = DATA.repro;
  const longest = (source.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${DATA.report}\n## Reproducer\n\n${fence}${name.split(".").pop()}\n${source.trimEnd()}\n${fence}\n`;
}

function knownBug() {
  if (!DATA.known_bug) return null;
  const { title, why, upstream } = DATA.known_bug;
  return section("What the corpus says", h("div.card.panel", { id: "known-bug" },
    h("p", null, h("b", null, title)), h("p", null, why),
    upstream && h("p", null, "Upstream: ", webLink(upstream) || upstream)));
}

function facts() {
  const seen = (night, version) => [night, version].filter(Boolean).join(" · ");
  const items = [
    ["First seen", seen(finding.first_night, finding.first_version)],
    ["Last seen", seen(finding.last_night, finding.last_version)],
    ["Hits", count(finding.hits)],
    ["Labels", evidence.labels?.join(", ")],
    ["Needs", DATA.earlier_cases > 0 && `${plural(DATA.earlier_cases, "earlier case")} in the same worker`],
    ["Corpus entry", finding.corpus_entry],
    ["A form of", finding.variant_of],
  ];
  return h("dl.facts", null, items.filter(([, value]) => value).map(([name, value]) =>
    h("div", null, h("dt", null, name), h("dd", null, value))));
}

show(frame(`${finding.id} on ${finding.engine}`),
  h("p.crumbs", null, badge(finding.status), " ", severityOf(finding), " ",
    h("a.engine", { href: address("findings.html", { engine: finding.engine }) }, finding.engine), " ",
    h("code.muted", null, finding.id)),
  h("h1", null, finding.title),
  h("p.lead.summary", null, finding.summary),
  markOf(finding),
  facts(),
  snippet(),
  knownBug(),
  program(),
  evidence.no_snippet && h("p.note", { id: "no-snippet" }, `There is no snippet: ${evidence.no_snippet}.`),
  h("div.pair", null, values(), timeline()),
  DATA.related.length > 0 && section("Its other forms, engines and duplicates",
    h("ul.card.list.panel", { id: "related" }, DATA.related.map(findingItem))),
  DATA.repro && copyable("repro", `Reproducer: ${DATA.repro.name}`, DATA.repro.source),
  DATA.report && copyable("report", "Bug report", bugReport()));
