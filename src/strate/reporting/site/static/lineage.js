// The graph of nodes by selectors, and the lineage of one column.

function graphView(query) {
  const [select, exclude] = ["select", "exclude"].map((name) => query.get(name) ?? "");
  const field = (label, name, value, placeholder) => el("label", {}, label, el("input", { name, value, placeholder, autocomplete: "off" }));
  function onsubmit(event) {
    event.preventDefault();
    location.hash = `#/graph?${new URLSearchParams(new FormData(event.target))}`;
  }
  const form = el("form", { class: "selectors", onsubmit },
    field("Select", "select", select, "+orders tag:daily source:raw+2"), field("Exclude", "exclude", exclude), el("button", {}, "Draw"));
  try {
    const left = selected(exclude);
    const shown = new Set([...(select.trim() ? selected(select) : nodes)].filter((node) => !left.has(node)));
    return ["Lineage", form, shown.size ? [quiet(counted(shown.size, "node")), nodeGraph(shown)] : quiet("Nothing is selected.")];
  } catch (error) {
    if (!(error instanceof SelectorError)) throw error;
    return ["Lineage", form, el("p", { role: "alert", class: "bad" }, error.message)];
  }
}

// A column that is only known to be read is made here, so that the trail can end at it.
function columnOf(node, name) {
  node.columnsByName ??= new Map(node.columns.map((column) => [column.name.toLowerCase(), Object.assign(column, { node })]));
  const key = name.toLowerCase();
  if (!node.columnsByName.has(key)) node.columnsByName.set(key, { node, name, from: [], untraced: node.untraced, isUnlisted: true });
  return node.columnsByName.get(key);
}
const sourcesOf = (column) => column.from.map(([at, name]) => columnOf(nodes[at], name));
const columnLink = (column) => el("a", { href: columnAddress(column.node, column.name) }, `${column.node.name}.${column.name}`);

// The query of an ephemeral model is part of its children's.
const readersOf = (node) => [...reached([node], (each) => (each === node || each.materialized === "ephemeral" ? each.children : []))];
const columnsIn = (node) => node.columns.map((column) => columnOf(node, column.name));
const usesOf = (column) => readersOf(column.node).flatMap(columnsIn).filter((other) => sourcesOf(other).includes(column));

function columnGraph(columns, chosen) {
  const boxes = new Map(columns.map((column) => [column, {
    height: column.node.height,
    href: columnAddress(column.node, column.name),
    title: column.name,
    note: `${column.untraced ? "! " : ""}${column.node.name}`,
    look: `${column.untraced ? "doubt" : ""} ${column === chosen ? "chosen" : ""}`,
  }]));
  for (const [column, box] of boxes) box.parents = sourcesOf(column).map((source) => boxes.get(source)).filter(Boolean);
  return drawnGraph([...boxes.values()], "Columns and those that they are made from");
}

function originsOf(column, above) {
  const untraced = [column, ...above].filter((each) => each.untraced);
  const isLoaded = ["source", "seed"].includes(column.node.kind);
  const nothing = isLoaded ? `It is loaded into the ${column.node.kind}.` : "It is made from no column of another node, as a constant or a count of rows is.";
  return [
    above.length ? el("p", { id: "origins" }, joined(above.map(columnLink))) : !untraced.length && quiet(nothing),
    untraced.map((each) => el("p", {}, badge("not known"), " The trail ends at ", columnLink(each), `: ${each.untraced}.`)),
  ];
}

function effectsOf(column, below) {
  const changed = new Set([column, ...below]);
  const readers = [...new Set([...changed].flatMap((each) => readersOf(each.node)))];
  const filtering = readers.filter((node) => node.filters.some(([at, name]) => changed.has(columnOf(nodes[at], name))));
  const unknown = readers.filter((node) => node.kind === "exposure" || node.untraced || node.has_unknown_filters || (node.kind === "model" && node.columns.some((each) => each.untraced)));
  const listed = (title, found, id) => found.length > 0 && el("p", { id }, title, joined(found.map(nodeLink)), ".");
  return [
    below.length ? el("p", { id: "effects" }, joined(below.map(columnLink))) : quiet("No column is known to be made from it."),
    listed("It also helps to choose, join or group the rows of ", filtering, "filtering"),
    listed([badge("not known"), " These may also use it, but strate cannot tell: "], unknown, "unknown"),
  ];
}

function columnView(node, name) {
  const column = columnOf(node, name);
  const [above, below] = [sourcesOf, usesOf].map((next) => [...reached([column], next)]);
  if (column.isUnlisted && !below.length) return missingView();
  return [
    `${node.name}.${column.name}`,
    quiet("A column of ", nodeLink(node), column.type && `, of the type ${column.type}`, "."),
    prose(column.html),
    columnGraph([column, ...above, ...below], column),
    section("Where its value comes from", originsOf(column, above)),
    section("What a change to it reaches", effectsOf(column, below)),
  ];
}
