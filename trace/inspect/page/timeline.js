// The timeline: a row for each thread, and above them rows for the spans that hold none.

/**
 * @typedef {{lane: number, node: number, start: number, length: number, status: number, context: string}} Span
 * @typedef {{title: string, spans: Span[], slices?: number[]}} Row
 */

const TRACK = {left: 104, top: 22, row: 22, mostRows: 8};
const canvas = byId('timeline');
const whole = Math.max(1, data.run.elapsed_ns);
const view = {start: 0, length: whole};
const busyTimes = new Map(data.timeline.busy);

/** The span that was last tapped, or reached by a key. @type {{row: number, span: ?Span}} */
const chosen = {row: 0, span: null};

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
    const share = Math.min(100, Math.round(100 * (busyTimes.get(lane) ?? 0) / whole));
    if (lane >= 0) return [{title: `thread ${lane}, ${share}%`, spans: own, slices: slices.get(lane)}];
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
  // The ticks are far enough apart for the longest label, which grows with the zoom.
  const labelWidth = 50 + 7 * Math.log10(1 + view.start / view.length);
  const least = view.length / Math.max(1, Math.min(8, (canvas.clientWidth - TRACK.left) / labelWidth));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
  for (let tick = Math.ceil(view.start / step) * step; tick < view.start + view.length; tick += step) {
    pen.fillStyle = '#e3e6eb';
    pen.fillRect(xOf(tick), 0, 1, height);
    pen.fillStyle = '#5b6575';
    const label = duration(tick, 12);
    if (xOf(tick) + 4 + pen.measureText(label).width <= canvas.clientWidth) pen.fillText(label, xOf(tick) + 4, 12);
  }
  rows.forEach((row, index) => {
    const y = TRACK.top + index * TRACK.row;
    if (row.slices) drawSlices(pen, row.slices, y);
    drawSpans(pen, row, y);
    if (index === chosen.row && chosen.span) pen.strokeRect(xOf(chosen.span.start) - 1, y - 1, chosen.span.length * pixelsPerNs() + 2, 20);
    pen.clearRect(0, y - 2, TRACK.left, TRACK.row);
    pen.fillStyle = '#1c2330';
    pen.fillText(row.title, 0, y + 13, TRACK.left - 4);
  });
  byId('range').textContent = `${duration(view.length)} from ${duration(view.start, 6)}. A thread's percentage is its time in nodes.`;
}

/** Puts `time` at `x`. @type {(length: number, time: number, x: number) => void} */
function look(length, time, x) {
  view.length = Math.min(whole, Math.max(100, length));
  view.start = Math.min(whole - view.length, Math.max(0, time - (x - TRACK.left) / pixelsPerNs()));
  drawTimeline();
}

/** A part of a loop has no context. @type {(span: Span) => string} */
const describeSpan = (span) =>
  `${nameOf(span.node)}${span.context ? ` at ${span.context}` : ", this thread's share"}: ${duration(span.length)}${['', ', failed', ', cancelled'][span.status]}`;

/** @type {(y: number) => number} */
const rowAt = (y) => Math.floor((y - TRACK.top) / TRACK.row);

/** The innermost span at a point, or else the nearest within `pixels`. @type {(x: number, y: number, pixels: number) => ?Span} */
function spanAt(x, y, pixels) {
  const [row, time] = [rows[rowAt(y)], timeAt(x)];
  const within = (slack) => row.spans.findLast(({start, length}) => start - slack <= time && time <= start + length + slack);
  if (!row || x < TRACK.left) return null;
  return within(0) ?? (row.slices ? null : within(2 / pixelsPerNs()) ?? within(pixels / pixelsPerNs())) ?? null;
}

/** @type {(x: number, y: number, pixels: number) => string} */
function describePoint(x, y, pixels) {
  const [row, span] = [rows[rowAt(y)], spanAt(x, y, pixels)];
  if (span) return describeSpan(span);
  if (!row?.slices || x < TRACK.left) return '';
  const [busy, node, spans, failures] = row.slices.slice(4 * Math.floor(timeAt(x) / data.timeline.slices.width_ns));
  return busy ? `${busy / 10}% busy, mostly in ${nameOf(node)}; ${count(spans)} spans start here, and ${count(failures)} fail` : 'idle';
}

/** Goes to another row, or along the row, and brings that span into view. @type {(down: number, along: number) => void} */
function goTo(down, along) {
  const time = chosen.span?.start ?? view.start;
  chosen.row = Math.max(0, Math.min(rows.length - 1, chosen.row + down));
  const spans = rows[chosen.row]?.spans ?? [];
  const here = spans.indexOf(chosen.span);
  const nearest = spans.find((span) => span.start + span.length >= time) ?? spans.at(-1);
  chosen.span = (here < 0 ? nearest : spans[here + along] ?? chosen.span) ?? null;
  byId('pointed').textContent = chosen.span ? describeSpan(chosen.span) : '';
  const start = chosen.span?.start ?? view.start;
  const isInView = start >= view.start && start <= view.start + view.length;
  look(view.length, isInView ? view.start : start - view.length / 2, TRACK.left);
}

/** @type {(factor: number, x?: number) => void} */
const zoom = (factor, x = (TRACK.left + canvas.clientWidth) / 2) => look(view.length * factor, timeAt(x), x);

let grabbed = 0;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  grabbed = timeAt(event.offsetX);
  const fingerWidth = 12;
  Object.assign(chosen, {row: rowAt(event.offsetY), span: spanAt(event.offsetX, event.offsetY, fingerWidth)});
  byId('pointed').textContent = describePoint(event.offsetX, event.offsetY, fingerWidth);
  drawTimeline();
};
canvas.onpointermove = (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) look(view.length, grabbed, event.offsetX);
  else byId('pointed').textContent = describePoint(event.offsetX, event.offsetY, 2);
};
// A plain scroll belongs to the page. A pinch on a touchpad arrives as a scroll with Ctrl.
canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(event.deltaY < 0 ? 0.8 : 1.25, event.offsetX);
};
canvas.onkeydown = (event) => {
  const zoomAtChosen = (factor) => zoom(factor, chosen.span ? xOf(chosen.span.start) : undefined);
  const action = {
    'ArrowLeft': () => goTo(0, -1), 'ArrowRight': () => goTo(0, 1), 'ArrowUp': () => goTo(-1, 0), 'ArrowDown': () => goTo(1, 0),
    '+': () => zoomAtChosen(0.5), '=': () => zoomAtChosen(0.5), '-': () => zoomAtChosen(2), 'Home': () => zoom(Infinity),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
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
