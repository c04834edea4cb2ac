// The front page: can today's data be trusted?

const MOST_NAMED = 10;
const isHarmful = (finding) => !["warning", "not watched", "note"].includes(finding.kind);

function reachOf(node) {
  // Exposures first, since they are what people look at.
  const below = [...descendants([node])].sort((a, b) => (b.kind === "exposure") - (a.kind === "exposure"));
  if (!below.length) return quiet("Nothing reads it.");
  const others = below.length > MOST_NAMED && ` and ${number(below.length - MOST_NAMED)} more`;
  return el("p", {}, "Affected downstream: ", joined(below.slice(0, MOST_NAMED).map(nodeLink)), others, ". ",
    el("a", { href: graphAddress(`${node.selector}+`) }, "Show the graph"));
}

function findingCard({ kind, node, text, command }) {
  return el("article", { class: "finding" },
    el("h3", {}, badge(kind), node ? nodeLink(node) : "the project"), message(text), node && reachOf(node), commandBlock(command));
}

function findingList(findings) {
  const holder = el("div");
  return [holder, el("p", {}, inParts(holder, findings, findingCard, 25))];
}

function verdict() {
  const harmed = new Set(site.findings.filter(isHarmful).map((finding) => finding.node).filter(Boolean));
  const built = nodes.filter((node) => node.is_built);
  const unrun = built.filter((node) => !node.runs.length).length;
  const unread = built.filter((node) => !node.is_inspected || (node.materialized === "incremental" && !node.increments)).length;
  if (harmed.size) {
    const below = [...descendants(harmed)].filter((node) => !harmed.has(node)).length;
    return ["bad", `Not all of it. Something is wrong with ${counted(harmed.size, "node")}${below ? `, and that affects ${number(below)} more` : ""}.`];
  }
  if (site.findings.some(isHarmful)) return ["bad", "Not all of it. A run, a hook or a test of the project has failed."];
  if (!site.run) return ["doubt", "Not known. No run is known here."];
  if (unrun) return ["doubt", `Not known. Nothing is known to be wrong, but no run is known of ${number(unrun)} of ${counted(built.length, "node")}.`];
  if (unread) return ["doubt", `Not known. Nothing is known to be wrong, but this page lacks the state of ${counted(unread, "node")}.`];
  // If the scheduler stops, so does the making of this page.
  if (Date.now() / 1000 - site.now > site.old_after) return ["doubt", `Not known. Nothing was known to be wrong at ${moment(site.now)}, but this page has not been made again since.`];
  const oldest = Math.min(site.now, ...built.map((node) => node.runs[0][0]));
  if (site.now - oldest > site.old_after) return ["doubt", `Nothing is known to be wrong, but some nodes last ran at ${moment(oldest)}.`];
  if (site.findings.some((finding) => finding.kind === "warning")) return ["doubt", "Probably. Nothing has failed, but read the warnings below."];
  return ["good", "Yes, as far as strate can see. The last runs found nothing failed, late or stale."];
}

function healthView() {
  const [look, answer] = verdict();
  const [harmful, others] = [true, false].map((wanted) => site.findings.filter((finding) => isHarmful(finding) === wanted));
  const lastRun = site.run && [" The ", el("a", { href: "#/run" }, "last run"), ` was at ${moment(site.run.at)}.`];
  return [
    "Can I trust today's data?",
    el("p", { id: "verdict", class: look }, el("strong", {}, `${SIGNS[look]} ${answer}`)),
    quiet(`For the target ${site.target}, as of ${moment(site.now)}, when this page was made.`, lastRun),
    harmful.length > 0 && section("To mend", findingList(harmful)),
    others.length > 0 && section("Warnings and blind spots", findingList(others)),
    site.overview && section("About this project", prose(site.overview)),
  ];
}
