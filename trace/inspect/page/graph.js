// The graph, as nested boxes. Within a box, a node stands in the column after its last predecessor's.

/** @typedef {{index: number, inside: Box[], before: Box[], column: number, x: number, y: number, width: number, height: number}} Box */

const BOX = {height: 42, padding: 10, across: 36, down: 10};

/** @type {(node: NodeStats) => string} */
const captionOf = (node) => (node.spans ? `${duration(node.total_ns)} · ${count(node.spans)}×${node.failures ? ` · ${count(node.failures)} failed` : ''}` : 'no spans');

/** Places the boxes side by side, and returns their extent. @type {(boxes: Box[]) => [number, number]} */
function arrange(boxes) {
  const columnOf = (box) => (box.column ??= box.before.reduce((least, other) => Math.max(least, columnOf(other) + 1), 0));
  const columns = [];
  for (const box of boxes) {
    const node = data.nodes[box.index];
    const [width, height] = arrange(box.inside);
    box.width = Math.max(width, 7.4 * (node.label.length + node.kind.length + 1), 6.6 * captionOf(node).length) + 2 * BOX.padding;
    box.height = BOX.height + (height && height + BOX.padding);
    (columns[columnOf(box)] ??= []).push(box);
  }
  const heightOf = (column) => column.reduce((sum, box) => sum + box.height + BOX.down, -BOX.down);
  const height = Math.max(0, ...columns.map(heightOf));
  let x = 0;
  for (const column of columns) {
    let y = (height - heightOf(column)) / 2;
    for (const box of column) {
      Object.assign(box, {x, y});
      y += box.height + BOX.down;
    }
    x += Math.max(...column.map((box) => box.width)) + BOX.across;
  }
  return [Math.max(0, x - BOX.across), height];
}

/** @type {(parent: Element, boxes: Box[], left: number, top: number, mostTime: number) => void} */
function drawBoxes(parent, boxes, left, top, mostTime) {
  const group = add(parent, 'g', '', {transform: `translate(${left} ${top})`});
  for (const to of boxes) {
    for (const from of to.before) {
      const [x1, y1, x2, y2] = [from.x + from.width, from.y + from.height / 2, to.x, to.y + to.height / 2];
      const critical = data.nodes[from.index].critical && data.nodes[to.index].critical;
      add(group, 'path', '', {d: `M${x1} ${y1}C${x1 + 24} ${y1} ${x2 - 24} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4`, class: critical ? 'critical' : ''});
    }
  }
  for (const box of boxes) {
    const node = data.nodes[box.index];
    const shape = add(group, 'g', '', {transform: `translate(${box.x} ${box.y})`, class: `node${node.critical ? ' critical' : ''}${node.failures ? ' failed' : ''}`});
    add(shape, 'title', `${node.node}: ${duration(node.self_ns)} of its own`);
    add(shape, 'rect', '', {width: box.width, height: box.height, rx: 6, fill: `hsl(32 95% ${99 - 36 * (node.self_ns / mostTime)}%)`,
      stroke: node.failures ? '#c0261d' : '#9aa3b2', 'stroke-width': node.failures ? 2.5 : 1, 'stroke-dasharray': node.spans ? '' : '4'});
    add(add(shape, 'text', `${node.label} `, {x: BOX.padding, y: 17}), 'tspan', node.kind, {fill: '#5b6575', 'font-weight': 400});
    add(shape, 'text', captionOf(node), {x: BOX.padding, y: 33});
    drawBoxes(shape, box.inside, BOX.padding, BOX.height, mostTime);
  }
}

/** @type {() => void} */
function showGraph() {
  const boxes = data.nodes.map((_, index) => ({index, inside: [], before: []}));
  const outermost = [];
  data.nodes.forEach((node, index) => (node.parent === null ? outermost : boxes[node.parent].inside).push(boxes[index]));
  for (const [from, to] of data.edges) {
    if (data.nodes[from].parent === data.nodes[to].parent) boxes[to].before.push(boxes[from]);
  }
  const [width, height] = arrange(outermost);
  byId('graph').setAttribute('width', width + 4);
  byId('graph').setAttribute('height', height + 4);
  drawBoxes(byId('graph'), outermost, 2, 2, Math.max(1, ...data.nodes.map((node) => node.self_ns)));
  if (data.all_nodes > data.nodes.length || data.all_edges > data.edges.length) {
    byId('graph-note').textContent = `Only ${count(data.nodes.length)} of ${count(data.all_nodes)} nodes and ${count(data.edges.length)} of ${count(data.all_edges)} edges are drawn.`;
  }
}

showGraph();
