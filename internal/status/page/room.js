/** @import {ClusterNode, Queue} from "./api.js" */
import { listSetting } from "./address.js";
import { html } from "./dom.js";
import { inOneUnit } from "./format.js";
import { bar } from "./parts.js";

/**
 * One resource's room. Unavailable is what would be free, but for a node that
 * is cordoned or NotReady.
 * @typedef {{used: number, held: number, reserved: number, unavailable: number, free: number}} Parts
 */
/** @typedef {{whole: number, parts: Parts}} Room */

/**
 * @typedef {object} Cluster
 * @property {Queue[]} queues
 * @property {ClusterNode[]} nodes
 * @property {string[]} ranked all resources, the most important first
 * @property {string[]} resources those to show
 */

/**
 * @param {ClusterNode[]} nodes
 * @param {string} resource
 * @returns {Room}
 */
export function roomOf(nodes, resource) {
  const parts = { used: 0, held: 0, reserved: 0, unavailable: 0, free: 0 };
  let whole = 0;
  for (const node of nodes) {
    const [all, used, held, reserved] = [node.allocatable[resource] ?? 0, node.used[resource] ?? 0, node.held[resource] ?? 0, node.reserved[resource] ?? 0];
    whole += all;
    parts.used += used;
    parts.held += held;
    parts.reserved += reserved;
    parts.free += node.free?.[resource] ?? 0;
    if (node.cordoned || node.notReady) parts.unavailable += Math.max(0, all - used - held - reserved);
  }
  return { whole, parts };
}

/**
 * @param {string} resource
 * @returns {boolean}
 */
function isDevice(resource) {
  return resource.includes("/");
}

/**
 * Ranks a device by how many nodes and queues use, limit or wait for it. The
 * first device comes before cpu and memory, and a second is shown if it is not rare.
 * @param {Queue[]} queues
 * @param {ClusterNode[]} nodes
 * @returns {Pick<Cluster, "ranked" | "resources">}
 */
export function rankResources(queues, nodes) {
  /** @type {Map<string, number>} */
  const scores = new Map();
  /** @type {(amounts: object, points: number) => void} */
  const award = (amounts, points) => {
    for (const resource in amounts) scores.set(resource, (scores.get(resource) ?? 0) + points);
  };
  for (const node of nodes) {
    award(node.allocatable, 0.01);
    award(node.used, 1);
  }
  for (const queue of queues) for (const amounts of [queue.guaranteed, queue.max, queue.waiting]) award(amounts, 1);
  const score = (/** @type {string} */ resource) => scores.get(resource) ?? 0;
  const byScore = [...scores.keys()].sort((a, b) => score(b) - score(a) || a.localeCompare(b));
  const devices = byScore.filter(isDevice);
  // Nodes list no resource by model, so one would show as "0 free of 0".
  const totals = devices.filter((device) => !device.includes("@"));
  const usual = totals.slice(0, 2).filter((device) => score(device) >= score(totals[0] ?? "") / 10);
  const chosen = listSetting("resources");
  return {
    ranked: [...new Set([...devices, "cpu", "memory", ...byScore, ...chosen])],
    resources: chosen.length ? chosen : [...usual, "cpu", "memory"],
  };
}

/**
 * The node's most important device or, without one, its fullest resource.
 * @param {ClusterNode} node
 * @param {string[]} ranked
 * @returns {string}
 */
export function mainResource(node, ranked) {
  const taken = (/** @type {string} */ resource) => ((node.used[resource] ?? 0) + (node.held[resource] ?? 0)) / (node.allocatable[resource] ?? Infinity);
  return ranked.find((resource) => isDevice(resource) && node.allocatable[resource]) ?? (taken("memory") > taken("cpu") ? "memory" : "cpu");
}

/**
 * A resource's room as a bar, with a number for each part.
 * @param {ClusterNode[]} nodes
 * @param {string} resource
 * @returns {Element}
 */
export function roomFigures(nodes, resource) {
  const { whole, parts } = roomOf(nodes, resource);
  const text = inOneUnit(resource, whole);
  const figures = Object.entries(parts)
    .filter(([part, value]) => value || part !== "unavailable")
    .map(([part, value]) => html("li", { class: part }, html("b", {}, text(value)), ` ${part}`));
  return html(
    "div",
    { class: "room", "data-key": resource },
    html("h3", {}, resource),
    html("p", {}, html("strong", {}, text(parts.free)), ` free of ${text(whole)}`),
    bar(parts, whole),
    html("ul", { class: "legend" }, ...figures.slice(0, -1)),
  );
}
