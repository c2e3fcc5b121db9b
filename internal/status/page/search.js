/** @import {Match} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { feed } from "./feeds.js";
import { number } from "./format.js";
import { entry, link, note, pending, section } from "./parts.js";

const headings = { workload: "Gangs and workloads", queue: "Queues", node: "Nodes", pod: "Pods" };

/**
 * @param {string} text
 * @returns {Child[]}
 */
export function searchResults(text) {
  const search = feed("search", { text }, Infinity);
  if (!search.value) return [pending(search)];
  const { items, omitted } = search.value;
  return [
    ...Object.entries(headings).map(([kind, title]) => section(title, ...items.filter((match) => match.kind === kind).map(result))),
    items.length === 0 && note(`No pod, gang, workload, queue or node has “${text}” in its name.`),
    !!omitted && note(`And ${number(omitted)} more. Type more of the name.`),
  ];
}

/**
 * @param {Match} match
 * @returns {Element}
 */
function result({ kind, namespace, name, workload, node }) {
  const key = namespace ? `${namespace}/${name}` : name;
  const isPod = kind === "pod";
  return entry(key, link(kind, key), isPod && !!workload && `of ${workload}, `, isPod && (node ? "on " : "not on a node"), isPod && !!node && link("node", node));
}
