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
  const usage = [['prompt_tokens', 'Prompt tokens', count], ['completion_tokens', 'Completion tokens', count], ['cost', 'Cost', (cost) => Number(cost).toFixed(4)]];
  const columns = [['node', 'Node', String], ['kind', 'Kind', String], ['spans', 'Spans', count], ['failures', 'Failures', count],
    ['total_ns', 'Total', duration], ['self_ns', 'Self', duration], ['p50_ns', 'p50', duration], ['p99_ns', 'p99', duration],
    ['max_ns', 'Max', duration], ...(hasUsage ? usage : [])];
  const table = byId('nodes');
  table.replaceChildren();
  const head = add(table, 'tr');
  for (const [key, title] of columns) add(head, 'th', title).onclick = () => showNodes(key === sortedBy ? null : key);
  const rows = [...data.nodes.entries()];
  if (sortedBy) rows.sort(([, a], [, b]) => (typeof a[sortedBy] === 'string' ? a[sortedBy].localeCompare(b[sortedBy]) : b[sortedBy] - a[sortedBy]));
  for (const [index, node] of rows) {
    const row = add(table, 'tr');
    for (const [key, , written] of columns) add(row, 'td', written(node[key]), key === 'failures' && node.failures ? {class: 'failed-count'} : {});
    row.firstChild.prepend(add(row, 'span', '', {class: 'swatch', style: `background: ${colourOf(index)}`}));
  }
  if (data.all_nodes > data.nodes.length) {
    byId('nodes-note').textContent = `Only ${count(data.nodes.length)} of ${count(data.all_nodes)} nodes are shown: those that failed, and then the slowest.`;
  }
}

/** @type {() => void} */
function showFailures() {
  const notes = [];
  if (data.more_failures) notes.push(`Only the first ${data.failures.length} are shown.`);
  if (data.failures.length && !data.failures.some((failure) => failure.inputs)) notes.push('Inputs are recorded at the trace level "values".');
  byId('failures-note').textContent = notes.join(' ');
  if (!data.failures.length) add(byId('failures'), 'p', 'No span has failed.', {class: 'quiet'});
  for (const {node, context, attempt, superseded, error, inputs} of data.failures) {
    const box = add(byId('failures'), 'div', '', {class: 'failure'});
    add(box, 'strong', `${node} at ${context}${attempt > 1 ? `, attempt ${attempt}` : ''}${superseded ? ' (a retry or the fallback followed)' : ''}`);
    add(box, 'pre', error, {class: 'error'});
    if (inputs) add(box, 'pre', inputs, {class: 'inputs'});
  }
}

showRun();
showNodes(null);
showFailures();
