// A case as a graph of data flow, from top to bottom.
"use strict";

const MOST_NODES = 200;
const [NODE_HEIGHT, LAYER_HEIGHT, NODE_GAP, LETTER_WIDTH] = [28, 58, 18, 7.3];

class Flow {
  nodes = [];
  #makers = new Map();
  #storages = new Map();
  #lastWrites = new Map();

  constructor(c, views, firstWrong) {
    this.views = new Set(views);
    for (const tensor of c.inputs ?? []) this.#given(tensor, tensor.grad ? "input" : "constant");
    (c.statements ?? []).forEach((statement, i) => {
      const before = this.nodes.length;
      this.#statement(statement, "");
      for (const node of this.nodes.slice(before)) node.wrong = i === firstWrong;
    });
    for (const tensor of c.seeds ?? []) this.#given(tensor, "constant");
    const outputs = this.#add("output", `return ${c.outputs.join(", ")}`, c.outputs, []);
    for (const name of c.outputs) this.#makers.set(name, outputs);
    this.#lastWrites.clear();
    for (const query of c.queries ?? []) this.#query(query);
  }

  #storage(name) {
    return this.#storages.get(name) ?? name;
  }

  #add(kind, label, operands, results) {
    const names = operands.filter((name) => this.#makers.has(name));
    const from = new Set(names.map((name) => this.#makers.get(name)));
    // A write through one name is seen through all that share its storage.
    const writes = names
      .map((name) => [this.#lastWrites.get(this.#storage(name)), this.#makers.get(name)])
      .filter(([write, maker]) => write?.index > maker.index && !from.has(write))
      .map(([write]) => write);
    const node = { kind, label, index: this.nodes.length, from: [...from], writes: [...new Set(writes)] };
    this.nodes.push(node);
    for (const name of results) this.#makers.set(name, node);
    return node;
  }

  #given({ name, dtype = "f64", shape }, kind) {
    this.#add(kind, `${name}: ${dtype}[${shape.join(", ")}]`, [], [name]);
  }

  #statement(statement, nested) {
    const { results = [], op, operands } = statement;
    const assigned = results.length ? `${results.join(", ")} = ` : "";
    if (statement.in_place) {
      const write = this.#add(`call ${nested}`, `${operands[0]}.${op}_`, operands, [operands[0]]);
      this.#lastWrites.set(this.#storage(operands[0]), write);
    } else if (op) {
      this.#add(`call ${nested}`, assigned + op, operands, results);
      if (this.views.has(op)) this.#storages.set(results[0], this.#storage(operands[0]));
    } else if (statement.if) {
      const yields = [statement.then, statement.else].flatMap((block) => this.#block(block));
      this.#add("control", `${assigned}if ${statement.if}`, [statement.if, ...yields], results);
    } else {
      const { body, initial = [] } = statement;
      const head = statement.while ? `while ${statement.while}` : `for ${body.index} in range(${statement.for})`;
      this.#add("control", head, [statement.while, ...initial], [body.index, ...(body.carried ?? [])]);
      this.#add("control", `${assigned}end of loop`, this.#block(body), results);
    }
  }

  #block(block = {}) {
    for (const statement of block.statements ?? []) this.#statement(statement, "nested");
    return [...(block.yield ?? []), block.continue];
  }

  #query({ query, of, wrt, cotangents, tangents, results, target, delta }) {
    if (query === "update") this.#add("query", `update ${target}`, [target, delta], []);
    else this.#add("query", `${results.join(", ")} = ${query} in ${wrt.join(", ")}`, [...of, ...(cotangents ?? tangents)], results);
  }
}

/** Puts the nodes in layers. An edge gets a point in each layer that it crosses, to pass between nodes. */
function layered(nodes) {
  const sources = (node) => [...node.from, ...node.writes];
  for (const node of nodes) node.layer = Math.max(-1, ...sources(node).map(({ layer }) => layer)) + 1;
  for (const node of nodes.filter((item) => !sources(item).length)) {
    const users = nodes.filter((item) => sources(item).includes(node));
    if (users.length) node.layer = Math.min(...users.map(({ layer }) => layer)) - 1;
  }
  const layers = [];
  const place = (item) => ((layers[item.layer] ??= []).push(item), item);
  const edges = [];
  for (const node of nodes) {
    Object.assign(place(node), { width: LETTER_WIDTH * node.label.length + 24, above: [] });
    for (const source of sources(node)) {
      const points = [source];
      for (let layer = source.layer + 1; layer < node.layer; ++layer)
        points.push(place({ layer, width: 0, above: [points.at(-1)] }));
      node.above.push(points.at(-1));
      edges.push({ points: [...points, node], isWrite: node.writes.includes(source) });
    }
  }
  return { layers, edges };
}

/** Orders each layer by the mean place of what is above it, and returns the widest's width. */
function arranged(layers) {
  const widthOf = (layer) => sum(layer, ({ width }) => width + NODE_GAP);
  const widest = Math.max(...layers.map(widthOf));
  for (const layer of layers) {
    const pull = ({ above }) => (above.length ? sum(above, ({ x }) => x) / above.length : widest);
    let left = (widest - widthOf(layer)) / 2;
    for (const item of layer.sort((a, b) => pull(a) - pull(b))) {
      item.x = left + (item.width + NODE_GAP) / 2;
      item.y = item.layer * LAYER_HEIGHT + 4;
      left += item.width + NODE_GAP;
    }
  }
  return widest;
}

function edgePath({ points, isWrite }) {
  let d = `M${points[0].x} ${points[0].y + NODE_HEIGHT}`;
  points.slice(1).forEach(({ x, y, width }, i) => {
    const from = points[i];
    const middle = y - (LAYER_HEIGHT - NODE_HEIGHT) / 2;
    // Edges that meet at a node keep apart, each on the side from which it comes.
    const end = x + Math.max(-width / 3, Math.min(width / 3, (from.x - x) / 3));
    d += `C${from.x} ${middle} ${end} ${middle} ${end} ${y}${width ? "" : `v${NODE_HEIGHT}`}`;
  });
  return svg("path", { d, class: isWrite ? "edge write" : "edge", "marker-end": "url(#arrow)" });
}

function graph(c, views, firstWrong) {
  const { nodes } = new Flow(c, views, firstWrong);
  if (nodes.length > MOST_NODES) return empty(`With ${nodes.length} nodes, the graph is too large to draw.`);
  for (const node of nodes.filter(({ wrong }) => wrong)) node.label = `✕ ${node.label}`;
  const { layers, edges } = layered(nodes);
  const width = arranged(layers);
  const height = (layers.length - 1) * LAYER_HEIGHT + NODE_HEIGHT + 8;
  const arrow = svg("marker",
    { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }));
  return svg("svg", { class: "graph", width, height, role: "img", "aria-label": "The program's data flow" },
    arrow, edges.map(edgePath),
    nodes.map(({ kind, wrong, label, x, y, width }) =>
      svg("g", { class: `node ${kind}${wrong ? " wrong" : ""}` },
        svg("rect", { x: x - width / 2, y, width, height: NODE_HEIGHT }),
        svg("text", { x, y: y + NODE_HEIGHT / 2 }, label))));
}
