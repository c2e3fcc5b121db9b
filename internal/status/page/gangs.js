/** @import {Cluster, Explanation, Gang} from "./api.js" */
import { getExplanation } from "./api.js";
import { bar, byId, html, listNote, matcher, onPress, show } from "./dom.js";
import { amounts, count, duration } from "./format.js";

const maxCards = 100;
const stateOrder = ["Degraded", "Waiting", "Admitted", "Failed", "Completing", "Running"];
const container = byId("gangs", HTMLElement);
const filter = byId("gang-filter", HTMLInputElement);

/** The gang whose explanation is open. */
let opened = "";
/** @type {Explanation | undefined} */
let explanation;

/**
 * @param {{namespace: string, name: string}} gang
 * @returns {string}
 */
function keyOf({ namespace, name }) {
  return `${namespace}/${name}`;
}

/**
 * @param {() => void} redraw
 * @param {() => void} explain
 * @returns {void}
 */
export function watchGangControls(redraw, explain) {
  filter.addEventListener("input", redraw);
  onPress(container, (key) => {
    opened = opened === key ? "" : key;
    explain();
  });
}

/**
 * @param {Cluster} cluster
 * @returns {Promise<void>}
 */
export async function loadExplanation({ gangs }) {
  const gang = gangs.find((candidate) => keyOf(candidate) === opened);
  // The gang may have ended since it was listed.
  explanation = gang && (await getExplanation(gang).catch(() => undefined));
}

/**
 * @param {Cluster} cluster
 * @returns {void}
 */
export function showGangs({ gangs, time }) {
  const matches = matcher(filter);
  const found = gangs
    .filter((gang) => matches(`${keyOf(gang)} ${gang.queue} ${gang.state}`))
    .sort((a, b) => stateOrder.indexOf(a.state) - stateOrder.indexOf(b.state));
  const cards = found.slice(0, maxCards).map((gang) => card(gang, time));
  show(container, [...cards, ...listNote(cards.length, found.length, "gangs")]);
}

/**
 * @param {Gang} gang
 * @param {number} now
 * @returns {Element}
 */
function card(gang, now) {
  const key = keyOf(gang);
  const open = key === opened;
  return html(
    "article",
    {},
    html(
      "div",
      { class: "heading" },
      html("h3", { title: key }, html("span", { class: "quiet" }, `${gang.namespace}/`), gang.name),
      html("span", { class: `badge ${gang.state.toLowerCase()}` }, gang.state),
      ...progress(gang),
    ),
    html("p", { class: "quiet facts" }, facts(gang, now)),
    !!gang.reason &&
      html("p", { class: "reason" }, html("span", {}, gang.reason), html("button", { "data-key": key, "aria-expanded": String(open) }, "Why")),
    !!gang.reason && open && explanation && keyOf(explanation) === key && details(explanation),
  );
}

/**
 * @param {Gang} gang
 * @returns {Element[]}
 */
function progress({ groups }) {
  const min = groups.reduce((sum, group) => sum + group.min, 0);
  const used = groups.reduce((sum, group) => sum + group.bound, 0);
  const held = groups.reduce((sum, group) => sum + group.placeholders.held, 0);
  return [html("span", { class: "progress quiet" }, `${used}/${min} bound${held ? `, ${held} held` : ""}`), bar({ used, held }, min)];
}

/**
 * @param {Gang} gang
 * @param {number} now
 * @returns {string}
 */
function facts({ queue, created, deadline, reservedNodes }, now) {
  return [
    queue,
    `${duration(now - Date.parse(created))} old`,
    deadline && `times out in ${duration(Date.parse(deadline) - now)}`,
    reservedNodes.length > 0 && `${count(reservedNodes.length, "node")} reserved`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/**
 * @param {Explanation} why
 * @returns {Element}
 */
function details({ position, inLine, needs, lacks, lacksIn, holders, remedy }) {
  const rows = {
    "In line": position ? `${position} of ${inLine}` : "",
    Needs: amounts(needs),
    Lacks: amounts(lacks) && `${amounts(lacks)} ${lacksIn ? `in queue ${lacksIn}` : "on nodes"}`,
    "Held by": holders.map((holder) => `${holder.application}: ${amounts(holder.amount)}`).join("\n"),
    "To start": remedy,
  };
  return html("dl", {}, ...Object.entries(rows).flatMap(([term, text]) => (text ? [html("dt", {}, term), html("dd", {}, text)] : [])));
}
