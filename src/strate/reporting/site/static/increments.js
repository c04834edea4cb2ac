// An incremental model's calendar of batches, or its watermark.

const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1 };

function batchFacts(node, [label, state, rows, builtAt, start, end]) {
  const facts = [`${node.name} ${label}: ${state}`, rows !== null && counted(rows, "row"), builtAt && `built ${moment(builtAt)}`];
  const repair = ["missing", "failed", "stale"].includes(state) ? " --repair" : "";
  const command = `${node.increments.command}${repair} --event-time-start ${start} --event-time-end ${end}`;
  return [el("p", {}, facts.filter(Boolean).join(", ")), commandBlock(command)];
}

function calendar(node) {
  const details = el("div", { "aria-live": "polite" }, quiet("Choose a batch to see its rows and the command that builds it."));
  const button = (batch) => {
    const title = `${batch[0]}: ${batch[1]}`;
    const onclick = () => details.replaceChildren(...batchFacts(node, batch));
    return el("button", { class: `batch ${batch[1]}`, title, "aria-label": title, tabindex: -1, onclick }, batch[1] !== "built" && site.marks[batch[1]]);
  };
  const rows = node.increments.rows.map((row) =>
    el("div", { class: "row" }, el("span", { class: "title", style: `margin-right: ${row.column * 16}px` }, row.title), row.batches.map(button)));
  // Tab stops once at a calendar, and the arrow keys move inside it.
  const grid = el("div", { class: "scrolls", role: "group", "aria-label": `The batches of ${node.name}`, onkeydown }, rows);
  const buttons = [...grid.querySelectorAll("button")];
  function onkeydown(event) {
    const row = event.target.parentElement;
    const other = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[event.key];
    const place = [...row.children].indexOf(event.target);
    const next = other ? other.children[place] ?? other.lastChild : buttons[buttons.indexOf(event.target) + KEY_STEPS[event.key]];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  }
  buttons.at(-1).tabIndex = 0;
  return [grid, details];
}

const calendarLegend = () =>
  legend(Object.entries(site.marks).map(([state, mark]) => [el("span", { class: `batch ${state}` }, state === "built" ? "\u00a0" : mark), state]));

function incrementsOf(node) {
  const { headline, rows, notes } = node.increments;
  return [el("p", {}, headline), rows.length > 0 && calendar(node), notes.map((note) => quiet(note))];
}

function incrementalView() {
  const models = nodes.filter((node) => node.increments);
  if (!models.length) return ["Incremental models", quiet("No incremental model was read for this page.")];
  const holder = el("div", { class: "calendars" });
  const more = inParts(holder, models, (node) => section(nodeLink(node), incrementsOf(node)), 20);
  return ["Incremental models", quiet(`As of ${moment(site.now)}.`), nodeGraph(new Set([...models, ...ancestors(models)])), calendarLegend(), holder, el("p", {}, more)];
}
