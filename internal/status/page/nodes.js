/** @import {Claim, ClusterNode} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {State} from "./parts.js" */
/** @import {Cluster} from "./room.js" */
import { matcher, rowLimit, setting } from "./address.js";
import { html } from "./dom.js";
import { feed } from "./feeds.js";
import { amounts, inOneUnit } from "./format.js";
import { badges, bar, entry, link, listNote, narrow, note, pending, section, table } from "./parts.js";
import { mainResource, roomFigures, roomOf } from "./room.js";

/** @type {State<ClusterNode>[]} */
export const nodeStates = [
  { key: "held", label: "Holding room", tone: "good", holds: (node) => Object.keys(node.held).length > 0 },
  { key: "reserved", label: "Reserved", tone: "attention", holds: (node) => !!node.reservedFor },
  { key: "cordoned", label: "Cordoned", tone: "quiet", holds: (node) => !!node.cordoned },
  { key: "not-ready", label: "NotReady", tone: "bad", holds: (node) => !!node.notReady },
];

/**
 * @param {Cluster} cluster
 * @returns {{chips: Element[], found: ClusterNode[]}}
 */
export function findNodes({ nodes, ranked }) {
  const [matches, drawn] = [matcher(), setting("draw")];
  /** @type {State<ClusterNode>} */
  const withRoom = { key: "free", label: "With free room", tone: "", holds: (node) => !!node.free?.[drawn || mainResource(node, ranked)] };
  return narrow([withRoom, ...nodeStates], nodes.filter((node) => matches(`${node.name} ${node.reservedFor ?? ""}`)));
}

/**
 * @param {ClusterNode[]} nodes
 * @param {string[]} resources
 * @returns {Child[]}
 */
export function nodeTable(nodes, resources) {
  const rows = nodes.slice(0, rowLimit()).map((node) =>
    html(
      "tr",
      { "data-key": node.name },
      html("th", { scope: "row" }, html("div", { class: "named" }, link("node", node.name), ...badges(nodeStates, node))),
      ...resources.map((resource) => html("td", { class: "usage", "data-label": resource }, ...freeRoom(node, resource))),
    ),
  );
  return [table(["Node", ...resources].map((label) => html("th", {}, label)), rows), listNote(rows.length, nodes.length, "node")];
}

/**
 * @param {ClusterNode} node
 * @param {string} resource
 * @returns {Child[]}
 */
function freeRoom(node, resource) {
  const { whole, parts } = roomOf([node], resource);
  if (!whole) return [html("span", { class: "quiet" }, "none")];
  const text = inOneUnit(resource, whole);
  return [text(parts.free), html("span", { class: "quiet" }, ` free of ${text(whole)}`), bar(parts, whole)];
}

/**
 * What is shown while a node is pointed at.
 * @param {ClusterNode} node
 * @param {string} resource
 * @returns {Child[]}
 */
export function nodeGlance(node, resource) {
  return [
    html("p", { class: "named" }, html("b", {}, node.name), ...badges(nodeStates, node)),
    !!node.reservedFor && html("p", { class: "quiet" }, `For ${node.reservedFor}`),
    roomFigures([node], resource),
  ];
}

/** The heading for each use of a node's room. */
const uses = { used: "Used by", held: "Held for", reserved: "Reserved for", lent: "Lent to" };

/**
 * @param {Cluster} cluster
 * @param {string} name
 * @returns {Child[]}
 */
export function nodeDetail({ nodes, ranked }, name) {
  const detail = feed("node", { name });
  const listed = nodes.find((node) => node.name === name);
  if (!listed) return [note("There is no such node now.")];
  const node = detail.value ?? listed;
  const claims = detail.value?.claims ?? [];
  return [
    html("p", { class: "named" }, ...badges(nodeStates, node)),
    !detail.value && pending(detail),
    !!detail.value && claims.length === 0 && note("Nothing runs here."),
    ...Object.entries(uses).map(([use, title]) => section(title, ...claims.filter((claim) => claim.use === use).map((claim) => claimEntry(claim, node)))),
    section("Room", ...ranked.filter((resource) => node.allocatable[resource]).map((resource) => roomFigures([node], resource))),
  ];
}

/**
 * @param {Claim} claim
 * @param {ClusterNode} node
 * @returns {Element}
 */
function claimEntry({ namespace, name, queue, amount }, node) {
  const key = namespace ? `${namespace}/${name}` : name;
  return entry(key, namespace ? link("workload", key) : name, amounts(amount, node.allocatable), !!queue && ` · ${queue}`);
}
