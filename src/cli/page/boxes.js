// Choosing what to draw: a few dozen boxes, however many nodes a scope has. A box is a node, a
// closed scope, a stack of boxes that are alike, or the place outside where an edge ends.

const CROWD = 7; // So many twins are stacked even if there is room for them.
const ENOUGH_BOXES = 30; // Up to here large scopes are opened.
const MOST_BOXES = 48;
const MOST_OUTSIDE = 4;

const nodeBox = (node) => ({ kind: isPort(node) ? "port" : "node", node, nodes: [node] });
const stackOf = (members) => ({
  kind: "stack",
  members,
  nodes: members.flatMap((box) => box.nodes),
});

// One box for each node directly in `scope`, and for each scope directly below.
function split(scope, nodes) {
  const childOf = (node) => (scope.holds(node.scope) && node.scope.line[scope.depth + 1]) || node;
  return [...groupBy(nodes, childOf)].map(([child, inside]) => {
    if (inside.length === 1) return nodeBox(inside[0]);
    let deepest = child;
    for (;;) {
      const next = inside[0].scope.line[deepest.depth + 1];
      if (!next || !inside.every((node) => next.holds(node.scope))) break;
      deepest = next;
    }
    return { kind: "scope", scope: deepest, nodes: inside };
  });
}

function contentsOf(box) {
  box.contents ??= [...groupBy(box.nodes, (node) => node.op)]
    .map(([op, nodes]) => `${op} ${nodes.length}`)
    .sort()
    .join();
  return box.contents;
}

// Ever looser senses of "alike": twins side by side, such as feature columns; twins one after
// another, such as unrolled steps; and scopes whose names differ only in numbers.
const LIKENESSES = [
  (box) => `${contentsOf(box)} at ${box.nodes.at(-1).depth}`,
  (box) => contentsOf(box),
  (box) => (box.scope ? `/${box.scope.path.replace(/_?\d+/g, "")}` : box.node.op),
];

function stacked(boxes, likeness, least) {
  return [...groupBy(boxes, likeness).values()].flatMap((alike) =>
    alike.length >= least ? [stackOf(alike)] : alike,
  );
}

// Stacks no more than is needed, and at last puts the smallest boxes in one heap.
function fitted(boxes) {
  let shown = stacked(boxes, LIKENESSES[0], CROWD);
  for (const likeness of LIKENESSES)
    if (shown.length > MOST_BOXES) shown = stacked(boxes, likeness, 3);
  if (shown.length <= MOST_BOXES) return shown;
  shown.sort((a, b) => b.nodes.length - a.nodes.length);
  const rest = shown.splice(ENOUGH_BOXES).flatMap((box) => box.members ?? [box]);
  return [...shown, { ...stackOf(rest), isMixed: true }];
}

function innerBoxes(focus, nodes) {
  if (nodes.length <= MOST_BOXES) return fitted(nodes.map(nodeBox));
  // How many boxes the picture may grow to for the sake of opening one. It should show the fused
  // ops, and says nothing if it hides nearly everything in one box.
  const worth = (box) => {
    const share = box.nodes.length / nodes.length;
    if (share > 0.8 || box.nodes.some((node) => node.fused)) return MOST_BOXES + ENOUGH_BOXES;
    return share > 0.2 ? ENOUGH_BOXES : 0;
  };
  let boxes = fitted(split(focus, nodes));
  const tried = new Set();
  for (;;) {
    const closed = boxes.filter((box) => box.kind === "scope" && !tried.has(box) && worth(box));
    const largest = closed.sort((a, b) => b.nodes.length - a.nodes.length)[0];
    if (!largest) return boxes;
    tried.add(largest);
    const parts = fitted(split(largest.scope, largest.nodes));
    const opened = [...boxes.filter((box) => box !== largest), ...parts];
    if (opened.length <= worth(largest)) boxes = opened;
  }
}

// A node outside the focus is drawn as its outermost scope that does not contain the focus.
function outerBoxes(focus, nodes) {
  const standIn = (node) => node.scope.line.find((scope) => !scope.holds(focus)) ?? node;
  const boxes = [...groupBy(new Set(nodes), standIn)].map(([place, inside]) =>
    place instanceof Scope && inside.length > 1
      ? { kind: "scope", scope: place, nodes: inside }
      : nodeBox(inside[0]),
  );
  const shown = boxes.length > MOST_OUTSIDE ? [{ ...stackOf(boxes), isMixed: true }] : boxes;
  return shown.map((box) => ({ ...box, isOutside: true }));
}

// The boxes for some nodes of a scope. Each has the set of boxes that it reads, as `sources`.
function boxesFor(focus, nodes) {
  const index = (boxes) => new Map(boxes.flatMap((box) => box.nodes.map((node) => [node, box])));
  const inner = innerBoxes(focus, nodes);
  const inside = index(inner);
  const beyond = (side) => nodes.flatMap((node) => node[side]).filter((node) => !inside.has(node));
  const above = outerBoxes(focus, beyond("sources"));
  const below = outerBoxes(focus, beyond("readers"));
  const upstream = index(above);

  const boxes = [...above, ...inner, ...below];
  for (const box of boxes) box.sources = new Set();
  for (const box of [...inner, ...below]) {
    for (const source of box.nodes.flatMap((node) => node.sources)) {
      const from = inside.get(source) ?? (box.isOutside ? box : upstream.get(source));
      if (from !== box) box.sources.add(from);
    }
  }
  return boxes;
}
