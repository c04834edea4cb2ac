// The selectors of the command line that need no earlier run.

class SelectorError extends Error {}

// `any` is what a wildcard may stand for.
function fits(pattern, text, any = ".") {
  const signs = { "*": `${any}*`, "**": ".*", "?": any };
  const escaped = pattern.replace(/\[!?[\w-]+\]|\*\*|\W/g, (sign) => signs[sign] ?? (sign.length > 1 ? sign.replace("!", "^") : `\\${sign}`));
  try {
    return typeof text === "string" && new RegExp(`^${escaped}$`, "s").test(text);
  } catch {
    return false; // A range such as [z-a] fits nothing, as on the command line.
  }
}

function startsWith(parts, value) {
  const wanted = value.split(".");
  const wild = wanted.findIndex((part) => /[*?[]/.test(part));
  const plain = wild < 0 ? wanted : wanted.slice(0, wild);
  return plain.every((part, at) => part === parts[at]) && (wild < 0 || fits(wanted.slice(wild).join("."), parts.slice(wild).join(".")));
}

function hasName(node, value) {
  if (node.kind === "source") return false;
  const parts = node.fqn.flatMap((part) => part.split("."));
  const names = [node.name, node.name.replace(/\.v[^.]+$/, ""), node.name.replace(/\.(v[^.]+)$/, "_$1")];
  return names.some((name) => fits(value, name)) || startsWith(parts, value) || startsWith(parts.slice(1), value);
}

const METHODS = {
  fqn: hasName,
  tag: (node, value) => node.tags.some((tag) => fits(value, tag)),
  path: (node, value) => [node.path, node.described_in].some((path) => ["", "/**"].some((below) => fits(value.replace(/^\.\/|\/$/g, "") + below, path, "[^/]"))),
  file: (node, value) => [value, `${value}.*`].some((name) => fits(name, node.path.split("/").pop())),
  package: (node, value) => fits(value === "this" ? site.name : value, node.package),
  group: (node, value) => fits(value, node.group),
  resource_type: (node, value) => node.kind === value,
  "config.materialized": (node, value) => node.materialized === value,
  "config.incremental_strategy": (node, value) => node.strategy === value,
  source: (node, value) => node.kind === "source" && [node.name, node.name.split(".")[0], `${node.package}.${node.name}`].some((name) => fits(value, name)),
  exposure: (node, value) => node.kind === "exposure" && [node.name, `${node.package}.${node.name}`].some((name) => fits(value, name)),
};

function chosenBy(term) {
  const [, at, up, given, value, down] = term.match(/^(@)?(\d*\+)?(?:([\w.]+):)?(.*?)(\+\d*)?$/s);
  const method = given ?? (value.includes("/") ? "path" : /\.(sql|py|csv)$/.test(value) ? "file" : "fqn");
  if (!Object.hasOwn(METHODS, method)) {
    throw new SelectorError(`The graph has no method “${method}”. It has ${Object.keys(METHODS).join(", ")}.`);
  }
  const named = nodes.filter((node) => METHODS[method](node, value));
  const depth = (sign) => parseInt(sign.replace("+", "") || "1000000");
  const below = down || at ? [...descendants(named, down ? depth(down) : Infinity)] : [];
  const above = at ? ancestors([...named, ...below]) : up ? ancestors(named, depth(up)) : [];
  return new Set([...named, ...below, ...above]);
}

// Spaces join, and commas intersect.
function selected(text) {
  const words = text.split(/\s+/).filter(Boolean);
  const sets = words.map((word) => word.split(",").map(chosenBy));
  return new Set(sets.flatMap(([first, ...others]) => [...first].filter((node) => others.every((set) => set.has(node)))));
}
