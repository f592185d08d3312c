// The timeline: a row for each thread, and above them rows for the spans that hold none.

/**
 * @typedef {{lane: number, node: number, start: number, length: number, status: number, context: string}} Span
 * @typedef {{title: string, spans: Span[], slices?: number[]}} Row
 */

const TRACK = {left: 96, top: 22, row: 22, mostRows: 8};
const canvas = byId('timeline');
const whole = Math.max(1, data.run.elapsed_ns);
const view = {start: 0, length: whole};

/** Spans that overlap get rows of their own, up to a limit. @type {(spans: Span[]) => Span[][]} */
function packed(spans) {
  const rows = [];
  for (const span of spans) {
    const free = rows.find((row) => row.at(-1).start + row.at(-1).length <= span.start);
    if (free || rows.length === TRACK.mostRows) (free ?? rows.at(-1)).push(span);
    else rows.push([span]);
  }
  return rows;
}

/** @type {() => Row[]} */
function makeRows() {
  const slices = new Map(data.timeline.slices?.lanes);
  const spans = data.timeline.spans.map(([lane, node, start, length, status, context]) => ({lane, node, start, length, status, context}));
  spans.sort((a, b) => a.start - b.start || b.length - a.length);
  const lanes = [...new Set([...spans.map((span) => span.lane), ...slices.keys()])].sort((a, b) => a - b);
  return lanes.flatMap((lane) => {
    const own = spans.filter((span) => span.lane === lane);
    if (lane >= 0) return [{title: `thread ${lane}`, spans: own, slices: slices.get(lane)}];
    const title = ['waiting', 'loops, branches', 'other threads'][-lane - 1];
    const rows = [...(slices.has(lane) ? [{spans: [], slices: slices.get(lane)}] : []), ...packed(own).map((row) => ({spans: row}))];
    return rows.map((row, index) => ({...row, title: index ? '' : title}));
  });
}

const rows = makeRows();
/** @type {() => number} */
const pixelsPerNs = () => (canvas.clientWidth - TRACK.left) / view.length;
/** @type {(ns: number) => number} */
const xOf = (ns) => TRACK.left + (ns - view.start) * pixelsPerNs();
/** @type {(x: number) => number} */
const timeAt = (x) => view.start + (x - TRACK.left) / pixelsPerNs();

/** A bar's height is how busy its time was. @type {(pen: CanvasRenderingContext2D, slices: number[], y: number) => void} */
function drawSlices(pen, slices, y) {
  const width = data.timeline.slices.width_ns;
  const together = Math.max(1, Math.round(1 / (width * pixelsPerNs())));
  const last = Math.min(slices.length / 4, (view.start + view.length) / width);
  for (let first = Math.floor(view.start / width); first < last; first += together) {
    let [busy, busiest, failures] = [0, first, 0];
    for (let i = first; i < Math.min(first + together, slices.length / 4); i++) {
      busy += slices[4 * i] / 1000 / together;
      failures += slices[4 * i + 3];
      if (slices[4 * i] > slices[4 * busiest]) busiest = i;
    }
    const [x, size, height] = [xOf(first * width), together * width * pixelsPerNs(), busy && Math.max(1, Math.min(1, busy) * 18)];
    pen.fillStyle = colourOf(slices[4 * busiest + 1]);
    pen.fillRect(x, y + 18 - height, size, height);
    pen.fillStyle = '#c0261d';
    if (failures) pen.fillRect(x, y, size, 3);
  }
}

/** @type {(pen: CanvasRenderingContext2D, row: Row, y: number) => void} */
function drawSpans(pen, row, y) {
  const [scale, right] = [pixelsPerNs(), canvas.clientWidth];
  for (const failed of [false, true]) {
    for (const span of row.spans.filter(({status}) => (status === 1) === failed)) {
      const from = TRACK.left + (span.start - view.start) * scale;
      const [x, end] = [Math.max(TRACK.left, from), Math.min(right, from + span.length * scale)];
      if (end < x || (row.slices && !failed && end - x < 1)) continue;
      pen.fillStyle = failed ? '#c0261d' : colourOf(span.node);
      pen.fillRect(x, y, Math.max(failed ? 2 : 0.5, end - x - 0.5), 18);
      const label = end - x > 40 ? `${data.nodes[span.node]?.label ?? ''} ${span.context === 'main' ? '' : span.context}` : '';
      pen.fillStyle = '#fff';
      if (label && pen.measureText(label).width < end - x - 6) pen.fillText(label, x + 4, y + 13);
    }
  }
}

/** @type {() => void} */
function drawTimeline() {
  const height = TRACK.top + rows.length * TRACK.row;
  canvas.style.height = `${height}px`;
  Object.assign(canvas, {width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio});
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '11px system-ui, sans-serif';
  const power = 10 ** Math.floor(Math.log10(view.length / 8));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= view.length / 8);
  for (let tick = Math.ceil(view.start / step) * step; tick < view.start + view.length; tick += step) {
    pen.fillStyle = '#e3e6eb';
    pen.fillRect(xOf(tick), 0, 1, height);
    pen.fillStyle = '#5b6575';
    pen.fillText(duration(tick, 12), xOf(tick) + 4, 12);
  }
  rows.forEach((row, index) => {
    const y = TRACK.top + index * TRACK.row;
    if (row.slices) drawSlices(pen, row.slices, y);
    drawSpans(pen, row, y);
    pen.clearRect(0, y, TRACK.left, TRACK.row);
    pen.fillStyle = '#1c2330';
    pen.fillText(row.title, 0, y + 13);
  });
  byId('range').textContent = `${duration(view.length)} from ${duration(view.start, 6)}`;
}

/** Puts `time` at `x`. @type {(length: number, time: number, x: number) => void} */
function look(length, time, x) {
  view.length = Math.min(whole, Math.max(100, length));
  view.start = Math.min(whole - view.length, Math.max(0, time - (x - TRACK.left) / pixelsPerNs()));
  drawTimeline();
}

/** @type {(x: number, y: number) => string} */
function describePoint(x, y) {
  const [row, time, slack] = [rows[Math.floor((y - TRACK.top) / TRACK.row)], timeAt(x), row => (row.slices ? 0 : 2 / pixelsPerNs())];
  const span = row?.spans.findLast(({start, length}) => start - slack(row) <= time && time <= start + length + slack(row));
  if (span) return `${nameOf(span.node)} at ${span.context}: ${duration(span.length)}${['', ', failed', ', cancelled'][span.status]}`;
  if (!row?.slices || time < 0) return '';
  const [busy, node, spans, failures] = row.slices.slice(4 * Math.floor(time / data.timeline.slices.width_ns));
  return busy ? `${busy / 10}% busy, mostly in ${nameOf(node)}; ${count(spans)} spans start here, and ${count(failures)} fail` : '';
}

/** @type {(factor: number, x?: number) => void} */
const zoom = (factor, x = (TRACK.left + canvas.clientWidth) / 2) => look(view.length * factor, timeAt(x), x);

let grabbed = 0;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  grabbed = timeAt(event.offsetX);
};
canvas.onpointermove = (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) look(view.length, grabbed, event.offsetX);
  byId('pointed').textContent = describePoint(event.offsetX, event.offsetY);
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(event.deltaY < 0 ? 0.8 : 1.25, event.offsetX);
};
byId('zoom-in').onclick = () => zoom(0.5);
byId('zoom-out').onclick = () => zoom(2);
byId('zoom-all').onclick = () => zoom(Infinity);
addEventListener('resize', drawTimeline);
if (data.timeline.slices) {
  byId('timeline-note').textContent = `Aggregated: ${count(data.run.spans)} spans are summed into slices of ${duration(data.timeline.slices.width_ns)}, ` +
    `whose height is the time spent in nodes. Only the ${count(data.timeline.spans.length)} longest and failed ones are drawn singly.`;
}
if (!data.run.spans) byId('timeline-note').textContent = 'This run has no spans.';
drawTimeline();
