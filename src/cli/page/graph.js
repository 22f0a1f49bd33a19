// The model: its two graphs, and the one tree of scopes that both lie in.

// Deeper names are cut off at this scope, so that nothing need recurse further.
const MOST_DEPTH = 64;

class Scope {
  constructor(parent, name) {
    this.parent = parent;
    this.name = name;
    this.path = parent?.parent ? `${parent.path}/${name}` : name;
    this.line = [...(parent?.line ?? []), this]; // From the root to here.
    this.children = new Map();
    // All of these include the scopes below.
    this.nodes = { before: [], after: [] };
    this.fusions = [];
    this.misses = [];
  }

  get depth() {
    return this.line.length - 1;
  }

  holds(scope) {
    return scope.line[this.depth] === this;
  }

  add(path) {
    let scope = this;
    for (const name of path.split("/", MOST_DEPTH).filter(Boolean)) {
      if (!scope.children.has(name)) scope.children.set(name, new Scope(scope, name));
      scope = scope.children.get(name);
    }
    return scope;
  }

  // The deepest scope that is, or holds, a name.
  find(path) {
    let scope = this;
    for (const name of path.split("/").filter(Boolean)) {
      if (!scope.children.has(name)) break;
      scope = scope.children.get(name);
    }
    return scope;
  }

  // A full name, as seen from here.
  relative(path) {
    return this.parent && path.startsWith(`${this.path}/`)
      ? path.slice(this.path.length + 1)
      : path;
  }
}

const isPort = (node) => node.op === "input" || node.op === "output";
// A fused elementwise chain counts as its ops, as in the other reports.
const opsOf = (node) => (isPort(node) ? [] : (node.chain ?? [node.op]));
const opCount = (nodes) => sum(nodes, (node) => opsOf(node).length);
const familyOf = (fusion) => (fusion.op.startsWith("Embedding") ? "lookup" : "recurrent");

// Each row is [name, op, type, operands, extras]. An operand is an earlier row, or a constant's text.
function readNodes(rows) {
  const nodes = [];
  for (const [name, op, type, operands, extras] of rows) {
    const node = { name, op, type, ...extras, readers: [], depth: 0 };
    node.operands = operands.map((operand) =>
      typeof operand === "number" ? nodes[operand] : operand,
    );
    node.sources = [...new Set(node.operands.filter((operand) => typeof operand !== "string"))];
    for (const source of node.sources) {
      source.readers.push(node);
      node.depth = Math.max(node.depth, source.depth + 1);
    }
    nodes.push(node);
  }
  return nodes;
}

function readModel(text) {
  // A feature's default may be NaN or infinite, which JSON has no words for.
  const quote = (token) => (token.startsWith('"') ? token : `"${token}"`);
  const { path, report, graphs } = JSON.parse(
    text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?Infinity|NaN/g, quote),
  );
  const root = new Scope(null, "");
  const sides = { before: readNodes(graphs.before), after: readNodes(graphs.after) };
  for (const node of [...sides.before, ...sides.after]) {
    if (!isPort(node)) root.add(node.name.slice(0, node.name.lastIndexOf("/") + 1));
  }
  // A node that is named after a scope, as a fused op is, lies inside it.
  for (const [side, nodes] of Object.entries(sides)) {
    for (const node of nodes) {
      node.scope = isPort(node) ? root : root.find(node.name);
      for (const scope of node.scope.line) scope.nodes[side].push(node);
    }
  }
  for (const [list, records] of [
    ["fusions", report.fusions],
    ["misses", report.declined],
  ]) {
    for (const record of records) {
      record.home = root.find(record.scope);
      for (const scope of record.home.line) scope[list].push(record);
    }
  }

  const fusionsAt = groupBy(report.fusions, (fusion) => fusion.scope);
  for (const node of sides.after) {
    node.fusions = [...new Set(node.fused)].flatMap((scope) => fusionsAt.get(scope) ?? []);
  }
  // A saved node is shown as fused if it is gone, and a fusion is named after its scope.
  const survivors = new Set(sides.after.filter((node) => !node.fused).map((node) => node.name));
  for (const node of sides.before) {
    const names = [
      node.name,
      ...node.scope.line
        .slice(1)
        .map((scope) => scope.path)
        .reverse(),
    ];
    const isGone = !isPort(node) && !survivors.has(node.name);
    node.fusions = (isGone && fusionsAt.get(names.find((name) => fusionsAt.has(name)))) || [];
  }
  return { path, report, root };
}

// What runs for a scope: its own nodes, and the fused ops that do its work under another name.
function nodesAfter(scope) {
  const fusions = new Set(scope.nodes.before.flatMap((node) => node.fusions));
  return scope.line[0].nodes.after.filter(
    (node) => scope.holds(node.scope) || node.fusions.some((fusion) => fusions.has(fusion)),
  );
}
