// The heading, the table of nodes, and the failures.

/** @type {() => void} */
function showRun() {
  const {run} = data;
  document.title = `${run.workflow}, run ${run.id}`;
  byId('workflow').textContent = run.workflow;
  byId('status').textContent = byId('status').className = run.status;
  byId('about').textContent = [`Run ${run.id}`, new Date(run.start_ms).toLocaleString(), `request ${run.request_id}`, ...run.tags].join(' · ');
  byId('error').textContent = run.error;
  const figure = (name, value) => {
    const box = add(byId('figures'), 'div');
    add(box, 'dt', name);
    add(box, 'dd', value);
  };
  figure('Time', duration(run.elapsed_ns));
  figure('Spans', count(run.spans));
  if (run.threads) figure(`Time of ${run.threads} thread${run.threads === 1 ? '' : 's'} in nodes`, `${(100 * run.efficiency).toFixed(1)}%`);
  if (run.waiting_ns) figure('Waiting, in all', duration(run.waiting_ns));
  if (run.critical_path_ns) figure('Critical path', duration(run.critical_path_ns));
  figure('Dropped spans', count(run.dropped_spans));
}

/** @type {(sortedBy: ?string) => void} */
function showNodes(sortedBy) {
  const hasUsage = data.nodes.some((node) => node.prompt_tokens || node.completion_tokens || node.cost);
  const hasHits = data.nodes.some((node) => node.cache_hits);
  const usage = [['prompt_tokens', 'Prompt tokens', count], ['completion_tokens', 'Completion tokens', count], ['cost', 'Cost', (cost) => Number(cost).toFixed(4)]];
  const columns = [['node', 'Node', String], ['self_ns', 'Self', duration], ['total_ns', 'Total', duration], ['failures', 'Failures', count],
    ['spans', 'Spans', count], ['p50_ns', 'p50', duration], ['p99_ns', 'p99', duration], ['max_ns', 'Max', duration],
    ...(hasUsage ? usage : []), ...(hasHits ? [['cache_hits', 'Cache hits', count]] : []), ['kind', 'Kind', String]];
  const table = byId('nodes');
  table.replaceChildren();
  const head = add(table, 'tr');
  for (const [key, title] of columns) {
    const order = typeof data.nodes[0]?.[key] === 'string' ? 'ascending' : 'descending';
    const cell = add(head, 'th', '', key === sortedBy ? {class: key, 'aria-sort': order} : {class: key});
    add(cell, 'button', title, {id: `sort-${key}`});
    cell.onclick = () => {
      showNodes(key === sortedBy ? null : key);
      byId(`sort-${key}`).focus();
    };
  }
  const rows = [...data.nodes.entries()];
  if (sortedBy) rows.sort(([, a], [, b]) => (typeof a[sortedBy] === 'string' ? a[sortedBy].localeCompare(b[sortedBy]) : b[sortedBy] - a[sortedBy]));
  for (const [index, node] of rows) {
    const row = add(table, 'tr');
    for (const [key, , written] of columns) add(row, 'td', written(node[key]), {class: key === 'failures' && node.failures ? 'failed-count' : key});
    row.firstChild.prepend(add(row, 'span', '', {class: 'swatch', style: `background: ${colourOf(index)}`}));
  }
  if (data.all_nodes > data.nodes.length) {
    byId('nodes-note').textContent = `Only ${count(data.nodes.length)} of ${count(data.all_nodes)} nodes are shown: those that failed, and then the slowest.`;
  }
}

/** Where a failure's record is in a batch's input. Metadata that was cut short is no JSON. @type {(metadata: string) => string} */
function placeIn(metadata) {
  if (!metadata.endsWith('}')) return '';
  const {input_file: file, input_line: line} = JSON.parse(metadata);
  return line ? `${file}, line ${line}` : '';
}

/** @type {() => void} */
function showFailures() {
  const notes = [];
  if (data.more_failures) notes.push(`Only the first ${data.failures.length} are shown.`);
  if (data.failures.length && !data.failures.some((failure) => failure.inputs)) notes.push('Inputs are recorded at the trace level "values".');
  byId('failures-note').textContent = notes.join(' ');
  if (data.more_failures) {
    byId('failures-note').append(' A batch lists every failed record in the file that --rejects names. The database has them all: ');
    add(byId('failures-note'), 'code', `SELECT node, context, error, metadata FROM spans WHERE run_id = ${data.run.id} AND status = 'failed'`);
  }
  if (!data.failures.length) add(byId('failures'), 'p', 'No span has failed.', {class: 'quiet'});
  for (const {node, context, attempt, superseded, error, metadata, inputs} of data.failures) {
    const box = add(byId('failures'), 'div', '', {class: 'failure'});
    add(box, 'strong', `${node} at ${context}${attempt > 1 ? `, attempt ${attempt}` : ''}${superseded ? ' (a retry or the fallback followed)' : ''}`);
    add(box, 'p', placeIn(metadata), {class: 'quiet place'});
    add(box, 'pre', error, {class: 'error'});
    if (inputs) add(box, 'pre', inputs, {class: 'inputs'});
  }
}

showRun();
showNodes('self_ns');
showFailures();
