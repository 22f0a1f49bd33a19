// The two pictures of a scope, and the card that describes a box.

const LEAST_ZOOM = 0.75;
const MOST_REMARKS = 3; // More near misses than this are left to their own view.

const fusionsOf = (box) => [...new Set(box.nodes.flatMap((node) => node.fusions))];
const nameOf = (box) => box.scope?.path ?? box.node.name;

// What some names have in common, with a star for the rest: "col_*_embedding".
function pattern(names) {
  const [first] = names;
  let start = 0;
  let end = 0;
  const all = (test) => names.every((name) => start + end < name.length && test(name));
  while (all((name) => name[start] === first[start])) start++;
  while (all((name) => name.at(-1 - end) === first.at(-1 - end))) end++;
  return `${first.slice(0, start).replace(/\d+$/, "")}*${first.slice(first.length - end).replace(/^\d+/, "")}`;
}

// A box's two lines.
function labelOf(box, focus) {
  const { kind, node, members } = box;
  if (kind === "port") return [node.name, node.type];
  if (kind === "node") {
    const name = node.name === focus.path ? focus.name : focus.relative(node.name);
    const several = node.fused?.length > 1 && counted(node.fused.length, "fusion");
    return [
      node.chain?.join(" › ") ?? node.op,
      several || (name && name !== node.op ? name : node.type),
    ];
  }
  const size = counted(opCount(box.nodes), "op");
  if (kind === "scope") {
    const fusions = fusionsOf(box).length;
    const note = fusions ? `${size}, ${counted(fusions, "fusion")}` : size;
    return [`${focus.relative(box.scope.path)}/`, box.isOutside ? "outside" : note];
  }
  if (box.isMixed) return [counted(members.length, "other"), box.isOutside ? "outside" : size];
  const names = pattern(members.map((member) => focus.relative(nameOf(member))));
  if (members[0].kind === "port") return [`${members[0].node.op}s`, `${nameOf(members[0])}, …`];
  if (members[0].scope) return [`${names}/`, size];
  return [members[0].node.op, names === "*" ? "various names" : names];
}

function classesOf(box) {
  const look = box.kind === "stack" && !box.isMixed ? box.members[0].kind : box.kind;
  if (box.isOutside) return [look, "outside"];
  const families = new Set(fusionsOf(box).map(familyOf));
  const hasMiss = (box.members ?? [box]).some((each) =>
    each.scope
      ? each.scope.misses.length > 0
      : each.node.scope.misses.some((miss) => miss.scope === each.node.name),
  );
  return [look, box.members && "stack", ...families, hasMiss && "miss"].filter(Boolean);
}

function nodeLink(node) {
  const onclick = (event) => {
    event.preventDefault();
    showCard(nodeBox(node));
  };
  return el("a", { href: "#", onclick }, node.name || node.op);
}

function cardList(title, items, render) {
  const list = paged(el("div.lines"), items, (item) => el("p", {}, render(item)), 6);
  return items.length > 0 ? [el("h3", {}, title), list] : [];
}

function nodeDetails(node) {
  const operand = (each) => (typeof each === "string" ? el("span.dim", {}, each) : nodeLink(each));
  return [
    el("h2", {}, node.op, node.inLoop && el("span.dim", {}, " in a loop")),
    el("p.name", {}, node.name),
    el("p.name.dim", {}, node.type),
    node.scope.parent && el("p", {}, scopeLink(node.scope, "Open its scope", "graph")),
    ...cardList("Fused elementwise ops", node.chain ?? [], (op) => op),
    ...cardList(node.fused ? "Stands for" : "In the scope of", node.fusions, (fusion) =>
      scopeLink(fusion.home, `${fusion.op} ${fusion.scope}`, "fusions"),
    ),
    ...cardList("Reads", node.operands, operand),
    ...cardList("Read by", node.readers, nodeLink),
  ];
}

function showCard(box) {
  const card = byId("card");
  const close = el("button.close", { onclick: () => (card.hidden = true), title: "Close" }, "×");
  const member = (each) =>
    each.scope ? scopeLink(each.scope, each.scope.path) : nodeLink(each.node);
  const details = box.members
    ? [
        el("h2", {}, counted(box.members.length, "box", "boxes"), !box.isMixed && " alike"),
        ...cardList("Choose one", box.members, member),
      ]
    : nodeDetails(box.node);
  card.replaceChildren(el("div", {}, close, details));
  card.hidden = false;
  card.scrollTop = 0;
}

function boxElement(box, focus) {
  const [title, note] = labelOf(box, focus);
  const isScope = box.kind === "scope";
  const element = el(
    [isScope ? "a" : "button", "box", ...classesOf(box)].join("."),
    isScope ? { href: hashFor(box.scope) } : { onclick: () => showCard(box) },
    el("strong", {}, title.endsWith("/") ? tail(title) : title),
    el("small", {}, tail(note)),
    box.members && !box.isMixed && el("b", {}, `×${number(box.members.length)}`),
  );
  element.title = box.members ? `${title}\n${note}` : `${nameOf(box)}\n${box.node?.type ?? note}`;
  for (const [side, pixels] of Object.entries(box.frame)) element.style[side] = `${pixels}px`;
  return element;
}

function picture(focus, nodes, room) {
  const boxes = boxesFor(focus, nodes);
  const wantedWidth = (box) => {
    const [title, note] = labelOf(box, focus);
    return 20 + Math.max(7.4 * title.length, 6.2 * note.length);
  };
  const { edges, width, height } = layOut(boxes, room, wantedWidth);
  const wires = svg("svg", { width, height, "aria-hidden": true });
  for (const edge of edges) {
    edge.element = wires.appendChild(
      svg("path", { d: edge.path, class: edge.isTurned ? "turned" : "" }),
    );
  }
  const sheet = el("div.sheet", {}, wires);
  sheet.style.zoom = Math.max(LEAST_ZOOM, Math.min(1, room / width));
  for (const box of boxes) {
    const element = sheet.appendChild(boxElement(box, focus));
    const own = edges.filter((edge) => edge.top === box || edge.bottom === box);
    const light = (isOn) => {
      for (const edge of own) wires.appendChild(edge.element).classList.toggle("lit", isOn);
    };
    element.onmouseenter = element.onfocus = () => light(true);
    element.onmouseleave = element.onblur = () => light(false);
  }
  return sheet;
}

function legend() {
  const entry = (look, text) => el("span", {}, el(`i.box.${look}`), text);
  return el(
    "p.legend",
    {},
    entry("node", "op"),
    entry("scope", "scope: click to open"),
    entry("scope.stack", "several alike"),
    entry("node.recurrent", "fused recurrent layer, attention or retrieval"),
    entry("node.lookup", "fused lookup"),
    entry("node.miss", "near miss"),
    el(
      "span",
      {},
      "Data flows down, or up a dashed edge. Constants, calls and loop wiring are not drawn or counted.",
    ),
  );
}

function showGraph(view, model, focus) {
  const sides = [
    ["Before fusion", focus.nodes.before, "The saved graph has nothing under this name."],
    [
      "After fusion",
      nodesAfter(focus),
      "Nothing runs under this name: it was folded, or fused into other ops.",
    ],
  ];
  const panes = sides.map(([title, nodes]) =>
    el("section.pane", {}, el("h2", {}, title, el("span.dim", {}, counted(opCount(nodes), "op")))),
  );
  const remarks = (focus.misses.length <= MOST_REMARKS ? focus.misses : []).map((miss) =>
    el("p.remark", {}, placeOf(miss), ` is not fused: ${miss.reason}`),
  );
  view.replaceChildren(legend(), ...remarks, el("div.panes", {}, panes));
  sides.forEach(([, nodes, excuse], i) => {
    const room = panes[i].clientWidth - 2;
    panes[i].append(
      nodes.length ? el("div.scroll", {}, picture(focus, nodes, room)) : el("p.empty", {}, excuse),
    );
  });
}
