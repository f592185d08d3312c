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

/** @param {string} path @param {object} [body] @returns {Promise<any>} */
async function call(path, body) {
  const post = body && {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(body)};
  const response = await fetch(`/api/sessions/${encodeURIComponent(session())}${path}`, post);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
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
    button.addEventListener('click', () => refresh('/steps', {step: action.id}));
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
  byId('previous').textContent = workflow.previous_severity ? `was ${workflow.previous_severity}` : '';
  byId('escalation').hidden = !workflow.escalation_required;
  byId('escalation').textContent = `Get professional help: ${[...new Set(episodic.escalation_history)].join('; ')}.`;
  byId('steps').replaceChildren(
      ...working.actions.map((action) => stepItem(action, workflow.completed_steps.includes(action.id))));
  byId('memory').replaceChildren(...Object.entries(memory).flatMap(([layer, fields]) =>
    fieldRows(Object.entries(fields).map(([name, value]) => [`${layer}.${name}`, value]))));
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

/** @param {string} path @param {object} [body] @returns {Promise<void>} */
async function update(path, body) {
  try {
    const {memory} = await call(path, body);
    const {versions} = await call('/history');
    showMemory(memory);
    byId('history').replaceChildren(...versions.reverse().map(versionItem));
    byId('error').hidden = true;
  } catch (error) {
    byId('error').textContent = error.message;
    byId('error').hidden = false;
  }
}

let lastUpdate = Promise.resolve();

/** One at a time, so that an old answer cannot replace a newer one. @param {string} path @param {object} [body] */
function refresh(path, body) {
  lastUpdate = lastUpdate.then(() => update(path, body));
}

byId('describe').addEventListener('submit', (event) => {
  event.preventDefault();
  refresh('/assess', {text: byId('text').value});
});
byId('worse').addEventListener('click', () => refresh('/recheck', {worse: true}));
byId('same').addEventListener('click', () => refresh('/recheck', {worse: false}));
byId('new-case').addEventListener('click', () => {
  byId('text').value = '';
  location.hash = newSession();
});
addEventListener('hashchange', () => refresh(''));
if (session() === '') history.replaceState(null, '', `#${newSession()}`);
refresh('');
