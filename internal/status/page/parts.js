// The pieces that several views are made of.

/** @import {Child} from "./dom.js" */
/** @import {Feed} from "./feeds.js" */
import { changed, rowLimit, setting } from "./address.js";
import { html, svg } from "./dom.js";
import { count, number, sentence } from "./format.js";

/**
 * A state that a list can be narrowed to.
 * @template T
 * @typedef {{key: string, label: string, tone: string, holds: (item: T) => boolean}} State
 */

/**
 * Draws parts side by side, each coloured by its name.
 * @param {Record<string, number>} parts
 * @param {number} whole
 * @param {number} [guarantee]
 * @returns {Element}
 */
export function bar(parts, whole, guarantee) {
  const percent = (/** @type {number} */ amount) => `${whole > 0 ? Math.min(100, (100 * amount) / whole).toFixed(1) : 0}%`;
  let start = 0;
  const rects = Object.entries(parts).map(([name, amount]) => {
    const x = percent(start);
    start += amount;
    return amount > 0 && svg("rect", { class: name, x, width: percent(amount), height: "100%" });
  });
  const mark = !!guarantee && svg("line", { class: "guarantee", x1: percent(guarantee), x2: percent(guarantee), y2: "100%" });
  return svg("svg", { class: "bar", "aria-hidden": "true" }, ...rects, mark);
}

/**
 * @param {string} label
 * @param {string} tone
 * @returns {Element}
 */
export function badge(label, tone) {
  return html("span", { class: `badge ${tone}` }, label);
}

/**
 * @template T
 * @param {State<T>[]} states
 * @param {T} item
 * @returns {Element[]}
 */
export function badges(states, item) {
  return states.filter(({ tone, holds }) => tone && holds(item)).map(({ label, tone }) => badge(label, tone));
}

/**
 * A link that opens the details of a thing. Names wrap, and are never cut.
 * @param {"node" | "queue" | "workload" | "pod"} kind
 * @param {string} name
 * @param {Child[]} label
 * @returns {Element}
 */
export function link(kind, name, ...label) {
  return html("a", { href: changed({ open: `${kind}:${name}` }), "aria-label": `${kind} ${name}`, "data-key": name }, ...(label.length ? label : [name]));
}

/**
 * Links that narrow a list to one state. A state that nothing is in is left out.
 * @param {{key: string, label: string, total: number}[]} choices
 * @returns {Element[]}
 */
export function chips(choices) {
  const chosen = setting("state");
  return choices
    .filter(({ key, total }) => total > 0 || key === chosen || !key)
    .map(({ key, label, total }) =>
      html("a", { class: "chip", href: changed({ state: key, rows: "" }), "aria-current": String(key === chosen), "data-key": key }, label, " ", html("b", {}, number(total))),
    );
}

/**
 * @template T
 * @param {State<T>[]} states
 * @param {T[]} items
 * @returns {{chips: Element[], found: T[]}} the items in the chosen state
 */
export function narrow(states, items) {
  const chosen = states.find(({ key }) => key === setting("state"));
  const choices = states.map(({ key, label, holds }) => ({ key, label, total: items.filter(holds).length }));
  return { chips: chips([{ key: "", label: "All", total: items.length }, ...choices]), found: chosen ? items.filter(chosen.holds) : items };
}

/**
 * @param {Element[]} headings
 * @param {Element[]} rows
 * @returns {Element | false}
 */
export function table(headings, rows) {
  return rows.length > 0 && html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows));
}

/**
 * Says what a list leaves out, if anything.
 * @param {number} shown
 * @param {number} total
 * @param {string} noun
 * @returns {Element | false}
 */
export function listNote(shown, total, noun) {
  if (total === 0) return note(`No ${noun}s.`);
  const more = html("a", { href: changed({ rows: String(rowLimit() + 200) }) }, `Show more ${noun}s`);
  return shown < total && note(`Showing ${number(shown)} of ${count(total, noun)}. `, more);
}

/**
 * @param {Child[]} children
 * @returns {Element}
 */
export function note(...children) {
  return html("p", { class: "note" }, ...children);
}

/**
 * Stands in for data that has not come.
 * @param {Feed<unknown>} feed
 * @returns {Element}
 */
export function pending({ error }) {
  return note(error ? sentence(error) : "Loading…");
}

/**
 * A list of terms, less those that have nothing to say.
 * @param {Record<string, Child>} rows
 * @returns {Element}
 */
export function facts(rows) {
  return html("dl", {}, ...Object.entries(rows).flatMap(([term, value]) => (value ? [html("dt", { "data-key": term }, term), html("dd", { "data-key": term }, value)] : [])));
}

/**
 * @param {string} title
 * @param {Child[]} children
 * @returns {Element | false} nothing without children
 */
export function section(title, ...children) {
  return children.some(Boolean) && html("section", { "data-key": title }, html("h3", {}, title), ...children);
}

/**
 * An entry of a list, with a line of detail below.
 * @param {string} key
 * @param {Child} title
 * @param {Child[]} detail
 * @returns {Element}
 */
export function entry(key, title, ...detail) {
  return html("div", { class: "entry", "data-key": key }, title, html("p", { class: "quiet" }, ...detail));
}
