// The project's data, with the links that are cheaper to make here than to store.

const site = JSON.parse(document.getElementById("data").textContent);
const nodes = site.nodes;
const nodesById = new Map(nodes.map((node) => [node.id, node]));
for (const node of nodes) Object.assign(node, { children: [], findings: [], parents: node.parents.map((at) => nodes[at]) });
for (const node of nodes) for (const parent of node.parents) parent.children.push(node);
for (const finding of site.findings) (finding.node = nodes[finding.node])?.findings.push(finding);

const nodeAddress = (node) => `#/node/${encodeURIComponent(node.id)}`;
const columnAddress = (node, name) => `${nodeAddress(node)}/${encodeURIComponent(name.toLowerCase())}`;
const graphAddress = (select) => `#/graph?${new URLSearchParams({ select })}`;
const nodeLink = (node) => el("a", { href: nodeAddress(node) }, node.name);
const kindOf = (node) => (node.kind !== "model" ? node.kind : node.strategy === "microbatch" ? "microbatch" : node.materialized);

// All that `next` leads to, in up to `depth` steps. A start is in it only if another leads to it.
function reached(starts, next, depth = Infinity) {
  const found = new Set();
  for (let level = [...starts]; level.length && depth-- > 0; ) {
    level = level.flatMap(next).filter((item) => !found.has(item) && found.add(item));
  }
  return found;
}
const ancestors = (starts, depth) => reached(starts, (node) => node.parents, depth);
const descendants = (starts, depth) => reached(starts, (node) => node.children, depth);
