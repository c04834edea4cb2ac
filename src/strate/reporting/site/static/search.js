// Finds nodes and columns by their names and descriptions.

let searchable;

// A versioned model or one with an alias is also known by the name of its table, and a model by that of its file.
function namesOf(node) {
  const table = node.relation?.split(".").at(-1).replace(/["`]/g, "");
  const file = ["model", "seed"].includes(node.kind) && node.path.split(/[\\/]/).at(-1).replace(/\.\w+$/, "");
  return [node.name, table, file].filter(Boolean);
}

function searchEntries() {
  function entry(node, own, column) {
    const names = (column ? [column.name] : namesOf(node)).map((name) => name.toLowerCase());
    return { node, own, column, names, text: `${names.join("\n")}\n${own.description.toLowerCase()}` };
  }
  return nodes.filter((node) => !node.hidden).flatMap((node) => [entry(node, node), ...node.columns.map((column) => entry(node, column, column))]);
}

function searchView(query) {
  const text = (query.get("q") ?? "").trim().toLowerCase();
  const words = text.split(/\s+/).filter(Boolean);
  if (!words.length) return ["Search", quiet("Type a name, a column or some words of a description.")];
  // Whole names come first, then parts of names, then descriptions. Among equals, nodes come before columns.
  const rank = ({ names, column }) => 2 * (names.includes(text) ? 0 : words.every((word) => names.some((name) => name.includes(word))) ? 1 : 2) + Boolean(column);
  const found = (searchable ??= searchEntries()).filter((entry) => words.every((word) => entry.text.includes(word)));
  const ranked = found.map((entry) => [rank(entry), entry]).sort((a, b) => a[0] - b[0]).map(([, entry]) => entry);
  const cells = ({ node, own, column }) =>
    [column ? columnLink(columnOf(node, column.name)) : nodeLink(node), column ? "column" : kindOf(node), summaryOf(own)];
  return ["Search", el("p", { class: "quiet", role: "status" }, counted(found.length, "result")), found.length > 0 && table(["Name", "Kind", "Description"], ranked, cells)];
}
