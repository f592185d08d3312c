// The report's data, and how its parts are written. Text from the database only ever goes into textContent.
'use strict';

/**
 * @typedef {{node: string, label: string, parent: ?number, kind: string, critical: boolean, spans: number,
 *   failures: number, total_ns: number, self_ns: number, p50_ns: number, p99_ns: number, max_ns: number,
 *   prompt_tokens: number, completion_tokens: number, cost: number, cache_hits: number}} NodeStats
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);

const data = JSON.parse(byId('data').textContent);

/** @type {(parent: Element, tag: string, text?: string, attributes?: Object<string, string|number>) => Element} */
function add(parent, tag, text = '', attributes = {}) {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** @type {(number: number) => string} */
const count = (number) => number.toLocaleString('en-US');

/** @type {(ns: number, digits?: number) => string} */
function duration(ns, digits = 3) {
  const [unit, size] = [['h', 3.6e12], ['min', 6e10], ['s', 1e9], ['ms', 1e6], ['µs', 1e3]].find(([, least]) => ns >= least) ?? ['ns', 1];
  return `${Number((ns / size).toPrecision(digits))} ${unit}`;
}

/** Red is kept for failures. @type {(node: number) => string} */
const colourOf = (node) => (node < data.nodes.length ? `hsl(${35 + ((170 + node * 107) % 280)} 55% 52%)` : '#99a');

/** @type {(node: number) => string} */
const nameOf = (node) => data.nodes[node]?.node ?? 'another node';
