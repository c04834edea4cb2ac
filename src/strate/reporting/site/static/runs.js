// A node's last runs, and the timeline of the project's last run.

const percent = (part, whole) => `${(100 * part) / (whole || 1)}%`;
const track = (start, length, whole) =>
  el("td", { class: "track" }, el("div", { class: "bar", style: `margin-left: ${percent(start, whole)}; width: ${percent(length, whole)}` }));
const tableRow = (attributes, cells, last) => el("tr", attributes, cells.map((cell) => el("td", {}, cell)), last);

function runsOf(node) {
  if (!node.runs.length) return quiet("No run of it is known here.");
  const longest = Math.max(...node.runs.map((run) => run[2]));
  return table(["Run", "Result", "Rows", "Seconds", "Time taken"], node.runs, ([at, status, seconds, rows]) =>
    tableRow({}, [unbroken(moment(at)), badge(status), rows >= 0 && number(rows), seconds.toFixed(2)], track(0, seconds, longest)));
}

function runView() {
  if (!site.run) return ["Last run", quiet("No run is known. The site learns of runs from target/run_history.jsonl.")];
  const { at, command, steps } = site.run;
  const whole = steps.reduce((end, step) => Math.max(end, step.start + step.seconds), 0);
  const name = (step) => (step.node === null ? step.name : nodeLink(nodes[step.node]));
  const path = steps.filter((step) => step.critical);
  const busy = path.reduce((sum, step) => sum + step.seconds, 0);
  return [
    "Last run",
    quiet(`${command} at ${moment(at)}: ${counted(steps.length, "node")} in ${whole.toFixed(2)} seconds.`),
    section("Critical path",
      el("p", { id: "critical-path" }, path.map((step, place) => [place > 0 && " → ", name(step)])),
      quiet(`Each of these waited for the one before it. They took ${busy.toFixed(2)} seconds, which more threads cannot shorten.`)),
    section("Timeline", table(["Node", "Result", "Seconds", "When it ran (◆ is on the critical path)"], steps, (step) =>
      tableRow({ class: step.critical && "critical" }, [[step.critical && "◆\u00a0", name(step)], badge(step.status), step.seconds.toFixed(2)], track(step.start, step.seconds, whole)))),
  ];
}
