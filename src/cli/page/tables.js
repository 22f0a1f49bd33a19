// The views that are lists: fusions, near misses, ops, weights and signatures.

// The headings of figures end in a space. Rows are made a page at a time.
function table(headings, items, cellsOf) {
  const cell = (tag) => (content, i) =>
    el(`${tag}.${headings[i].endsWith(" ") ? "figure" : ""}`, {}, content);
  const body = paged(el("tbody"), items, (item) => el("tr", {}, cellsOf(item).map(cell("td"))));
  return el("table", {}, el("thead", {}, el("tr", {}, headings.map(cell("th")))), body);
}

const code = (text) => el("code", {}, text);
const typeOf = ({ dtype, shape }) => code(`${dtype}[${shape?.map((size) => size ?? "?") ?? "*"}]`);
const placeOf = (record) => scopeLink(record.home, record.scope || "the top scope", "graph");

function fusionCard(fusion) {
  const roles = (ports, arrow) =>
    Object.entries(ports).flatMap(([role, name]) => [
      el("dt", {}, role),
      el("dd", {}, el("span.dim", {}, arrow), code(name)),
    ]);
  return el(
    `article.${familyOf(fusion)}`,
    {},
    el("h2", {}, el("span.tag", {}, fusion.op), placeOf(fusion)),
    el("p.dim", {}, `Replaces ${counted(fusion.replaced, "node")}, by ${fusion.pass_name}`),
    el("dl", {}, roles(fusion.inputs, "←"), roles(fusion.outputs, "→")),
  );
}

function missCard(miss) {
  return el(
    "article.miss",
    {},
    el("h2", {}, el("span.tag", {}, miss.pass_name), placeOf(miss)),
    el("p", {}, `It runs op by op: ${miss.reason}`),
  );
}

function showRecords(view, records, render, excuse) {
  view.replaceChildren(
    records.length ? paged(el("div"), records, render) : el("p.empty", {}, excuse),
  );
}

// Those in a scope, or else the ones that it is a part of.
function fusionsFor(scope) {
  return scope.fusions.length ? scope.fusions : fusionsOf({ nodes: scope.nodes.before });
}

// Dense layers, chains and the like have no records, and are counted among the ops that run.
function fusionKinds(scope) {
  const counts = model.report.fusion_counts;
  if (scope === model.root) return Object.entries(counts);
  const recorded = fusionsFor(scope).map((fusion) => fusion.op);
  const others = nodesAfter(scope)
    .map((node) => node.op)
    .filter((op) => Object.hasOwn(counts, op) && !recorded.includes(op));
  return [...groupBy([...recorded, ...others], (op) => op)].map(([op, all]) => [op, all.length]);
}

const fusionCount = (scope) => sum(fusionKinds(scope), ([, count]) => count);

function showFusions(view, model, focus) {
  const kinds = fusionKinds(focus).sort((a, b) => b[1] - a[1]);
  showRecords(view, fusionsFor(focus), fusionCard, "Nothing is fused here.");
  if (kinds.length === 0) return;
  if (fusionsFor(focus).length === 0) view.replaceChildren();
  const counts = table(["Fused op", "Count "], kinds, ([op, count]) => [op, number(count)]);
  view.prepend(el("div.stacked", {}, el("section.pane", {}, counts)));
}

function weightsIn(scope) {
  const isInside = ({ name }) => scope === model.root || `${name}/`.startsWith(`${scope.path}/`);
  return model.report.weights.filter(isInside);
}

function showWeights(view, model, focus) {
  const records = weightsIn(focus);
  const bytes = counted(sum(records, (record) => record.bytes), "byte");
  const pane = el(
    "section.pane",
    {},
    el("h2", {}, "Layers and tables", el("span.dim", {}, bytes)),
    table(["Node", "Op", "Format", "Bytes ", "Why it stayed wide"], records, (record) => [
      code(record.name),
      record.is_table ? "table" : record.op,
      record.format,
      number(record.bytes),
      record.reason ?? "",
    ]),
  );
  view.replaceChildren(
    records.length ? el("div.stacked", {}, pane) : el("p.empty", {}, "No weights are read here."),
  );
}

function showMisses(view, model, focus) {
  showRecords(view, focus.misses, missCard, "Nothing here came close to fusing and was declined.");
}

function showOps(view, model, focus) {
  const panes = [
    ["Before fusion", focus.nodes.before],
    ["After fusion", nodesAfter(focus)],
  ].map(([title, nodes]) => {
    const counts = [...groupBy(nodes.flatMap(opsOf), (op) => op)]
      .map(([op, all]) => [op, all.length])
      .sort((a, b) => b[1] - a[1]);
    const bar = (count) =>
      el("span.bar-chart", { style: `width: ${(100 * count) / counts[0][1]}%` });
    return el(
      "section.pane",
      {},
      el("h2", {}, title, el("span.dim", {}, counted(opCount(nodes), "op"))),
      table(["Op", "Count ", ""], counts, ([op, count]) => [op, number(count), bar(count)]),
    );
  });
  view.replaceChildren(el("div.panes", {}, panes));
}

function signaturePane(title, note, { inputs, outputs }) {
  const ports = (side, specs) =>
    Object.entries(specs).map(([key, spec]) => ({ side, key, ...spec }));
  return el(
    "section.pane",
    {},
    el("h2", {}, title, el("span.dim", {}, note)),
    table(
      ["", "Key", "Type", "Tensor"],
      [...ports("input", inputs), ...ports("output", outputs)],
      (port) => [el("span.dim", {}, port.side), port.key, typeOf(port), code(port.tensor_name)],
    ),
  );
}

function featurePane(features) {
  const fallback = (value) => (value === null ? "" : code(JSON.stringify(value).slice(0, 60)));
  return el(
    "section.pane",
    {},
    el("h2", {}, `${features[0].record} features`, el("span.dim", {}, number(features.length))),
    table(["Name", "Kind", "Type", "Default"], features, (feature) => [
      feature.name,
      feature.kind + (feature.in_sequence ? " sequence" : ""),
      typeOf(feature),
      fallback(feature.default),
    ]),
  );
}

function showSignatures(view, { report }) {
  const others = Object.entries(report.signatures).filter(([name]) => name !== report.signature);
  view.replaceChildren(
    el(
      "div.stacked",
      {},
      signaturePane(report.signature ?? "Tensors", "loaded", report),
      report.features.length > 0 && featurePane(report.features),
      others.map(([name, signature]) => signaturePane(name, "not loaded", signature)),
    ),
  );
}
