// Draws boxes from left to right. Their order within a column comes from the layout of the whole project.

const BOX = { width: 176, height: 42, across: 228, gap: 12, margin: 14 };
const SMALLEST_SCALE = 0.7;
const MOST_BOXES = 400;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function inColumns(boxes) {
  const depths = new Map();
  const depthOf = (box) => depths.get(box) ?? depths.set(box, Math.max(-1, ...box.parents.map(depthOf)) + 1).get(box);
  // Each then moves up to its nearest child, so that few edges are long.
  for (const box of boxes.toSorted((a, b) => depthOf(b) - depthOf(a))) {
    const children = boxes.filter((other) => other.parents.includes(box));
    if (children.length) depths.set(box, Math.min(...children.map(depthOf)) - 1);
  }
  const columns = [];
  for (const box of boxes.toSorted((a, b) => a.height - b.height)) (columns[depthOf(box)] ??= []).push(box);
  return columns.filter(Boolean);
}

// Gives each item its `y`, and returns the height of the tallest column. A lane is a line, so it takes only a gap.
function stack(columns) {
  const sizeOf = (item) => (item.isLane ? 0 : BOX.height);
  const heights = columns.map((column) => column.reduce((sum, item) => sum + sizeOf(item) + BOX.gap, -BOX.gap));
  const tallest = Math.max(0, ...heights);
  columns.forEach((column, across) => {
    let top = BOX.margin + (tallest - heights[across]) / 2;
    for (const item of column) {
      Object.assign(item, { across, x: BOX.margin + across * BOX.across, y: top, middle: top + sizeOf(item) / 2 });
      top += sizeOf(item) + BOX.gap;
    }
  });
  return tallest;
}

// An edge that passed behind a box would seem to come from it. So a parent has a lane in each column that its edges cross.
function addLanes(boxes, columns) {
  const farthest = new Map();
  for (const box of boxes) {
    box.lanes = [];
    for (const parent of box.parents) if (box.across > (farthest.get(parent) ?? parent).across) farthest.set(parent, box);
  }
  for (const [from, to] of farthest) {
    for (let across = from.across + 1; across < to.across; across++) {
      const lane = { isLane: true, middle: from.middle + ((to.middle - from.middle) * (across - from.across)) / (to.across - from.across) };
      from.lanes.push(lane);
      columns[across].push(lane);
    }
  }
  for (const column of columns) column.sort((a, b) => a.middle - b.middle);
}

function drawnBox({ x, y, href, title, note, look }) {
  return svg("a", { href, class: look, "aria-label": `${title}, ${note}` },
    svg("title", {}, `${title} (${note})`),
    svg("rect", { x, y, width: BOX.width, height: BOX.height, rx: 6 }),
    svg("text", { x: x + 9, y: y + 18 }, shortened(title, 22)),
    svg("text", { x: x + 9, y: y + 33, class: "note" }, shortened(note, 27)));
}

function drawnEdge(from, to) {
  const stops = [from, ...from.lanes.slice(0, to.across - from.across - 1), to];
  const steps = stops.slice(1).map(({ x, middle, isLane }, place) => {
    const last = stops[place];
    return `C${last.x + BOX.width + 34},${last.middle} ${x - 34},${middle} ${x},${middle}${isLane ? ` h${BOX.width}` : ""}`;
  });
  return svg("path", { class: to.edgeLook?.(from), d: `M${from.x + BOX.width},${from.middle} ${steps.join(" ")}` });
}

// A box has `parents` among the boxes, a `height`, and what `drawnBox` shows.
function drawnGraph(boxes, label) {
  if (boxes.length > MOST_BOXES) {
    return quiet(`${number(boxes.length)} boxes are too many to draw. Choose up to ${MOST_BOXES}.`);
  }
  const columns = inColumns(boxes);
  const [inOrder, first] = [columns.flat(), columns[0]?.[0]];
  stack(columns);
  addLanes(boxes, columns);
  const height = 2 * BOX.margin + stack(columns);
  const width = 2 * BOX.margin + Math.max(0, columns.length - 1) * BOX.across + BOX.width;
  const edges = boxes.flatMap((box) => box.parents.map((parent) => drawnEdge(parent, box)));
  // It shrinks to fit while its text can still be read, and then scrolls.
  const style = `min-width: ${Math.round(width * SMALLEST_SCALE)}px; max-width: ${width}px`;
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}`, style, role: "group", "aria-label": label }, edges, inOrder.map(drawnBox));
  const frame = el("div", { class: "graph scrolls" }, drawing);
  const focus = boxes.find((box) => box.look.includes("chosen")) ?? first;
  if (focus) requestAnimationFrame(() => {
    const scale = drawing.clientWidth / width;
    frame.scrollTo((focus.x + BOX.width / 2) * scale - frame.clientWidth / 2, focus.middle * scale - frame.clientHeight / 2);
  });
  return frame;
}

function nodeGraph(shown, chosen) {
  const boxes = new Map([...shown].map((node) => {
    const trouble = node.findings[0]?.kind;
    return [node, {
      node,
      height: node.height,
      href: nodeAddress(node),
      title: node.name,
      note: trouble ? `${SIGNS[lookOf(trouble)]} ${trouble} · ${kindOf(node)}` : kindOf(node),
      look: `${trouble ? lookOf(trouble) : ""} ${node === chosen ? "chosen" : ""}`,
      edgeLook: (from) => node.filtered && (node.filtered.some((at) => nodes[at] === from.node) ? "filtered" : "whole"),
    }];
  }));
  for (const [node, box] of boxes) box.parents = node.parents.map((parent) => boxes.get(parent)).filter(Boolean);
  const line = (look) => svg("svg", { width: 30, height: 8, "aria-hidden": true }, svg("path", { class: look, d: "M0,4 H30" }));
  const hasBatches = boxes.size <= MOST_BOXES && [...shown].some((node) => node.filtered);
  return [
    drawnGraph([...boxes.values()], "Nodes and what they read"),
    hasBatches && legend([[line("filtered"), "the parent is filtered to the batch's dates"], [line("whole"), "every batch reads all of the parent"]]),
  ];
}
