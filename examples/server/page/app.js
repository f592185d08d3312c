// Whatever comes from the server goes into the page as text, never as markup.

/** @typedef {{id: number, text: string, critical: boolean, repeatable: boolean}} Action */
/** @typedef {Record<string, Record<string, any>>} Memory */
/** @typedef {{rule: string, field: string, action: string, attempted: unknown, stored: unknown}} Firing */
/** @typedef {{version: number, time_ms: number, changes: Record<string, unknown>, rules: Firing[]}} Version */

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => document.getElementById(id);

/** @param {string} tag @param {string} className @param {...(string|Node)} children @returns {HTMLElement} */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** The session's id is the fragment of the address, so a case survives a reload. @returns {string} */
const session = () => location.hash.slice(1);

/** @returns {string} */
const newSession = () => crypto.getRandomValues(new BigUint64Array(2)).reduce((id, n) => id + n.toString(36), '');

/** @param {string} id @param {string} path @param {object} [body] @returns {Promise<any>} */
async function call(id, path, body) {
  const post = body && {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(body)};
  const response = await fetch(`/api/sessions/${encodeURIComponent(id)}${path}`, post);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** The second click of a double click does nothing. @param {HTMLElement} button @param {() => void} handler */
function onSingleClick(button, handler) {
  button.addEventListener('click', (event) => {
    if (event.detail > 1) event.preventDefault();
    else handler();
  });
}

/** @param {Action} action @param {boolean} completed @returns {HTMLElement} */
function stepItem(action, completed) {
  const item = make('li', '', make('span', 'text', action.text));
  const badges = {critical: action.critical, repeatable: action.repeatable, completed};
  for (const [name, shown] of Object.entries(badges)) {
    if (shown) item.append(make('span', `badge ${name}`, name));
  }
  if (!completed) {
    const button = make('button', '', 'Mark as completed');
    onSingleClick(button, () => act('/steps', {step: action.id}));
    item.append(button);
  }
  return item;
}

/** @param {[string, unknown][]} fields @returns {HTMLElement[]} */
const fieldRows = (fields) =>
  fields.flatMap(([name, value]) => [make('dt', '', name), make('dd', '', JSON.stringify(value))]);

/** @param {Memory} memory */
function showMemory(memory) {
  const {core, episodic, workflow, working} = memory;
  byId('notice').textContent = core.notice;
  byId('case').hidden = working.kind === '';
  byId('description').textContent = working.description;
  byId('severity').textContent = workflow.severity;
  byId('severity').className = `badge severity-${workflow.severity}`;
  byId('escalation').hidden = !workflow.escalation_required;
  byId('escalation').textContent = `Get professional help: ${[...new Set(episodic.escalation_history)].join('; ')}.`;
  const criticalFirst = working.actions.toSorted((a, b) => b.critical - a.critical);
  byId('steps').replaceChildren(
      ...criticalFirst.map((action) => stepItem(action, workflow.completed_steps.includes(action.id))));
  byId('memory').replaceChildren(...Object.entries(memory).flatMap(([layer, fields]) =>
    fieldRows(Object.entries(fields).map(([name, value]) => [`${layer}.${name}`, value]))));
}

/** Says how the severity came about. @param {Memory} memory @param {Version[]} versions the newest first */
function showSeverityHistory({workflow}, versions) {
  // A case starts as "low" before anything is known, so what its first version replaced was never its severity.
  const lastChange = versions.find(({changes}) => 'workflow.severity' in changes);
  const hasPrevious = workflow.previous_severity && lastChange?.version !== 1;
  byId('previous').textContent = hasPrevious ? `was ${workflow.previous_severity}` : '';

  const keptUp = ({rules}) => rules.find(({rule}) => rule === 'never_decreases');
  const lastAssessed = versions.find((entry) => keptUp(entry) || 'working.description' in entry.changes || entry === lastChange);
  const firing = lastAssessed && keptUp(lastAssessed);
  byId('kept').hidden = !firing;
  byId('kept').textContent = firing ?
    `By itself, this description would be ${firing.attempted}. The case stays ${firing.stored}, since its severity never goes down.` : '';
}

/** @param {Version} entry @returns {HTMLElement} */
function versionItem({version, time_ms, changes, rules}) {
  const fields = Object.entries(changes);
  return make('li', '',
      make('h3', '', `Version ${version} `, make('small', '', new Date(time_ms).toLocaleTimeString())),
      fields.length === 0 ? make('p', '', 'Nothing changed.') : make('dl', '', ...fieldRows(fields)),
      ...rules.map(({rule, field, action, attempted, stored}) => make('p', 'rule',
          `The rule ${rule} ${action} ${field}: ${JSON.stringify(attempted)} became ${JSON.stringify(stored)}.`)));
}

/** The last request of each case that has one under way. @type {Map<string, Promise<void>>} */
const pending = new Map();

/** @returns {void} */
function showBusy() {
  const isBusy = pending.has(session());
  byId('busy').textContent = isBusy ? 'Working…' : '';
  for (const button of document.querySelectorAll('main button')) button.disabled = isBusy;
}

/** Its answer is shown only if the case is still open. @param {string} id @param {string} path @param {object} [body] */
async function update(id, path, body) {
  try {
    const {memory} = await call(id, path, body);
    const versions = (await call(id, '/history')).versions.reverse();
    if (id !== session()) return;
    showMemory(memory);
    showSeverityHistory(memory, versions);
    byId('history').replaceChildren(...versions.map(versionItem));
    byId('error').hidden = true;
  } catch (error) {
    if (id !== session()) return;
    byId('error').textContent = error.message;
    byId('error').hidden = false;
  }
}

/**
 * A request belongs to the case that is open now. Those of one case go one at a time, so that an old answer cannot
 * replace a newer one.
 * @param {string} path @param {object} [body]
 */
function refresh(path, body) {
  const id = session();
  const request = (pending.get(id) ?? Promise.resolve()).then(() => update(id, path, body)).then(() => {
    if (pending.get(id) === request) pending.delete(id);
    showBusy();
  });
  pending.set(id, request);
  showBusy();
}

/** @param {string} path @param {object} body */
function act(path, body) {
  if (!pending.has(session())) refresh(path, body);
}

byId('describe').addEventListener('submit', (event) => {
  event.preventDefault();
  act('/assess', {text: byId('text').value});
});
onSingleClick(byId('assess'), () => {}); // A single click goes on to submit the form.
onSingleClick(byId('worse'), () => act('/recheck', {worse: true}));
onSingleClick(byId('same'), () => act('/recheck', {worse: false}));
byId('new-case').addEventListener('click', () => {
  byId('text').value = '';
  location.hash = newSession();
});
addEventListener('hashchange', () => {
  byId('case').hidden = true;
  refresh('');
});
if (session() === '') history.replaceState(null, '', `#${newSession()}`);
refresh('');
