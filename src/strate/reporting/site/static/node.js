// A node's page, and the list of all nodes.

const missingView = () => ["Not found", el("p", {}, "This site has no such page. ", el("a", { href: "#/nodes" }, "The catalog"), " lists all that it has.")];

let atRisk;

function healthOf(node) {
  if (node.findings.some(isHarmful)) return badge(node.findings[0].kind);
  atRisk ??= descendants(nodes.filter((each) => each.findings.some(isHarmful)));
  if (atRisk.has(node)) return badge("at risk");
  if (node.findings.length) return badge(node.findings[0].kind);
  // A run does nothing to an exposure, so it has no result of its own.
  return node.kind !== "exposure" && node.runs.length > 0 && badge(node.runs[0][1]);
}

function factsOf(node) {
  const links = (found) => found.length > 0 && joined(found.map(nodeLink));
  const facts = {
    Table: node.relation && el("code", {}, node.relation),
    File: el("code", {}, node.path),
    Strategy: node.strategy,
    Owner: node.owner,
    Group: node.group,
    Tags: node.tags.join(", "),
    Address: node.url && (/^https?:\/\//i.test(node.url) ? el("a", { href: node.url, rel: "noreferrer" }, node.url) : node.url),
    Parents: links(node.parents),
    Children: links(node.children),
  };
  return el("dl", {}, Object.entries(facts).map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]));
}

function troubleAbove(node) {
  const harmed = [...ancestors([node])].filter((each) => each.findings.some(isHarmful));
  const others = harmed.length > MOST_NAMED && ` and ${number(harmed.length - MOST_NAMED)} more`;
  return harmed.length > 0 && el("p", {}, badge("at risk"), " Something is wrong upstream, in ", joined(harmed.slice(0, MOST_NAMED).map(nodeLink)), others, ".");
}

function columnsTable(node) {
  if (!node.columns.length) return quiet("Its columns are not known.");
  const origin = (column) => [joined(sourcesOf(column).slice(0, 3).map(columnLink)), column.from.length > 3 && ", …", column.untraced && [" ", badge("not known")]];
  return table(["Column", "Type", "Description", "Made from"], node.columns, (column) =>
    [el("a", { href: columnAddress(node, column.name) }, column.name), column.type, prose(column.html), origin(column)]);
}

function testsTable(node) {
  if (!node.tests.length) return quiet("It has no tests.");
  return table(["Test", "Column", "Last result", "When"], node.tests, (test) =>
    [test.name, test.column, test.status ? [badge(test.status), message(test.message)] : "not run", test.at && unbroken(moment(test.at))]);
}

const codeBlock = (title, code, open) => code && el("details", { open }, el("summary", {}, title), el("pre", { tabindex: 0 }, code));

function nodeView(node) {
  const near = new Set([node, ...ancestors([node], 2), ...descendants([node], 2)]);
  const hasRows = node.kind !== "exposure";
  return [
    node.name,
    quiet(`${node.kind === "model" ? `${kindOf(node)} model` : node.kind} in ${node.package}  `, healthOf(node)),
    prose(node.html),
    node.findings.map(findingCard),
    troubleAbove(node),
    factsOf(node),
    node.increments && section(node.increments.rows.length ? "Batches" : "Watermark", node.increments.rows.length > 0 && calendarLegend(), incrementsOf(node)),
    hasRows && [section("Columns", columnsTable(node)), section("Tests", testsTable(node))],
    section("Lineage", nodeGraph(near.size > 40 ? new Set([node, ...node.parents, ...node.children]) : near, node),
      el("a", { href: graphAddress(`+${node.selector}+`) }, "Show all that it reads and reaches")),
    node.raw && section("Code", codeBlock("As written", node.raw, true), codeBlock("Compiled", node.compiled, false)),
    hasRows && node.materialized !== "ephemeral" && section(node.kind === "source" ? "Freshness checks" : "Last runs", runsOf(node)),
  ];
}

const summaryOf = ({ html }) => html && shortened(firstBlockOf(html).trim().replace(/\s+/g, " "), 140);

function catalogView() {
  const titles = { model: "Models", source: "Sources", seed: "Seeds", snapshot: "Snapshots", exposure: "Exposures" };
  return ["Catalog", Object.entries(titles).map(([kind, title]) => {
    const found = nodes.filter((node) => node.kind === kind && !node.hidden);
    return found.length > 0 && section(`${title} (${number(found.length)})`, table(["Name", "Kind", "Health", "Description"], found, (node) =>
      [nodeLink(node), kindOf(node), healthOf(node), summaryOf(node)]));
  })];
}
