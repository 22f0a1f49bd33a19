// The page's state is its address, #view=graph&scope=a/b, so links and the back button work.

const VIEWS = new Map([
  ["graph", { title: "Graph", show: showGraph }],
  ["fusions", { title: "Fusions", show: showFusions, count: fusionCount }],
  ["misses", { title: "Near misses", show: showMisses, count: (scope) => scope.misses.length }],
  ["ops", { title: "Ops", show: showOps }],
  ["weights", { title: "Weights", show: showWeights, count: (scope) => weightsIn(scope).length }],
  ["signatures", { title: "Signatures", show: showSignatures }],
]);

const model = readModel(byId("data").textContent);

function currentState() {
  const state = new URLSearchParams(location.hash.slice(1));
  const view = VIEWS.has(state.get("view")) ? state.get("view") : "graph";
  return { view, focus: model.root.find(state.get("scope") ?? "") };
}

function hashFor(scope, view) {
  const kept = currentState().view;
  // Signatures have no scope, so choosing one leaves them.
  view ??= kept === "signatures" ? "graph" : kept;
  return `#${new URLSearchParams({ view, scope: scope.path })}`;
}

function scopeLink(scope, text, view) {
  return el("a", { href: hashFor(scope, view) }, text);
}

function showHeader({ path, report }) {
  document.title = `${path} - Fuseline`;
  byId("model").textContent = path;
  byId("signature-name").textContent = report.signature ? `Signature ${report.signature}` : "";
  const fusions = fusionCount(model.root);
  const figures = [
    [report.nodes_before, "saved nodes"],
    [report.nodes_after, "ops that run"],
    [fusions, fusions === 1 ? "fusion" : "fusions"],
    [report.declined.length, report.declined.length === 1 ? "near miss" : "near misses"],
  ];
  byId("figures").append(
    ...figures.map(([count, label]) =>
      el("div", {}, el("dt", {}, label), el("dd", {}, number(count))),
    ),
  );
}

function showView() {
  const { view, focus } = currentState();
  VIEWS.get(view).show(byId("view"), model, focus);
}

function show() {
  const { view, focus } = currentState();
  const tabs = [...VIEWS].map(([name, { title, count }]) => {
    const tab = scopeLink(focus, [title, count && el("span.dim", {}, number(count(focus)))], name);
    if (name === view) tab.setAttribute("aria-current", "page");
    return tab;
  });
  byId("tabs").replaceChildren(...tabs);
  const line = view === "signatures" ? [model.root] : focus.line;
  byId("crumbs").replaceChildren(
    ...line.map((scope) => scopeLink(scope, scope.name || "Whole model")),
  );
  byId("card").hidden = true;
  showTree(model.root, focus);
  showView();
  byId("view").scrollTop = 0;
}

showHeader(model);
openLargestScopes(model.root);
show();
addEventListener("hashchange", show);
addEventListener("resize", () => currentState().view === "graph" && showView());
addEventListener("keydown", (event) => {
  if (event.key === "Escape") byId("card").hidden = true;
});
byId("search").oninput = () => showTree(model.root, currentState().focus);
