/** @import {Queue} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {State} from "./parts.js" */
/** @import {Cluster} from "./room.js" */
import { changed, elsewhere, listSetting, matcher, rowLimit, setting } from "./address.js";
import { html } from "./dom.js";
import { historyCharts } from "./history.js";
import { count, inOneUnit, number } from "./format.js";
import { badges, bar, facts, link, listNote, narrow, note, section, table } from "./parts.js";
import { roomOf } from "./room.js";

/** @type {State<Queue>[]} */
export const queueStates = [
  { key: "waiting", label: "With waiting pods", tone: "", holds: (queue) => queue.waitingPods > 0 },
  { key: "over-guarantee", label: "Over guarantee", tone: "info", holds: (queue) => !!queue.overGuarantee?.length },
  { key: "at-max", label: "At max", tone: "attention", holds: (queue) => !!queue.atMax?.length },
  { key: "full", label: "At max applications", tone: "attention", holds: (queue) => !!queue.full },
  { key: "limit", label: "At a user limit", tone: "attention", holds: (queue) => !!queue.limitsReached?.length },
  { key: "draining", label: "Draining", tone: "bad", holds: (queue) => queue.draining },
];

/**
 * The tree or, when filtered or sorted, a list of full paths.
 * @param {Cluster} cluster
 * @returns {{chips: Element[], content: Child[]}}
 */
export function queueList(cluster) {
  const matches = matcher();
  const { chips, found } = narrow(queueStates, cluster.queues.filter(({ path }) => matches(path)));
  const sort = setting("sort");
  const isTree = !sort && found.length === cluster.queues.length;
  const folded = listSetting("fold");
  const size = (/** @type {Queue} */ queue) => (sort === "waiting" ? queue.waitingPods : sort === "applications" ? queue.applications : (queue.used[sort] ?? 0));
  const queues = isTree ? found.filter(({ path }) => !folded.some((above) => path.startsWith(`${above}.`))) : found.toSorted((a, b) => size(b) - size(a));
  // The whole tree of a few hundred queues is more use than its first branch.
  const shown = queues.slice(0, Math.max(rowLimit(), 300));
  const name = (/** @type {Queue} */ queue) => (isTree ? branch(queue, folded) : [link("queue", queue.path)]);
  return { chips, content: [queueTable(cluster, shown, name, sortLink), listNote(shown.length, queues.length, "queue")] };
}

/**
 * The queues just below the root that use the most.
 * @param {Cluster} cluster
 * @returns {Child[]}
 */
export function largestQueues(cluster) {
  const resources = cluster.resources.slice(0, 1);
  const used = (/** @type {Queue} */ queue) => queue.used[resources[0] ?? ""] ?? 0;
  const top = cluster.queues.filter(({ path }) => path.split(".").length === 2).sort((a, b) => used(b) - used(a));
  const name = (/** @type {Queue} */ { path }) => [link("queue", path, lastName(path))];
  return [queueTable({ ...cluster, resources }, top.slice(0, 6), name, (label) => label) || note("No queues.")];
}

/**
 * @param {string} path
 * @returns {string}
 */
function lastName(path) {
  return path.slice(path.lastIndexOf(".") + 1);
}

/**
 * @param {Queue} queue
 * @param {string[]} folded
 * @returns {Element[]}
 */
function branch({ path, leaf }, folded) {
  const isOpen = !folded.includes(path);
  const fold = (isOpen ? [...folded, path] : folded.filter((other) => other !== path)).join(",");
  const indent = path.split(".").slice(1).map(() => html("i", { class: "indent" }));
  const toggle = leaf
    ? html("i", { class: "indent" })
    : html("a", { class: "fold", href: changed({ fold }), "aria-expanded": String(isOpen), "aria-label": `Queues below ${path}` });
  return [...indent, toggle, link("queue", path, lastName(path))];
}

/**
 * @param {string} label
 * @param {string} sort
 * @returns {Element}
 */
function sortLink(label, sort) {
  const chosen = setting("sort") === sort;
  return html("a", { href: changed({ sort: chosen ? "" : sort }), "aria-label": `Sort by ${label}`, "aria-current": String(chosen) }, label);
}

/**
 * @param {Cluster} cluster
 * @param {Queue[]} queues
 * @param {(queue: Queue) => Element[]} name
 * @param {(label: string, sort: string) => Child} heading
 * @returns {Element | false}
 */
function queueTable({ resources, nodes }, queues, name, heading) {
  const columns = resources.map((resource) => ({ resource, capacity: roomOf(nodes, resource).whole }));
  /** @type {(label: string, value: number, tone: string) => Element} */
  const figure = (label, value, tone) => html("td", { class: `number ${value ? tone : "quiet"}`, "data-label": label }, number(value));
  const rows = queues.map((queue) => {
    const parts = name(queue);
    return html(
      "tr",
      { "data-key": queue.path },
      html("th", { scope: "row" }, html("div", { class: "branch" }, ...parts.slice(0, -1), html("div", { class: "named" }, parts.at(-1), ...badges(queueStates, queue)))),
      ...columns.map(({ resource, capacity }) => html("td", { class: "usage", "data-label": resource }, ...usage(queue, resource, capacity))),
      figure("Apps", queue.applications, ""),
      figure("Waiting", queue.waitingPods, "attention"),
    );
  });
  const headings = [
    html("th", {}, "Queue"),
    ...resources.map((resource) => html("th", {}, heading(resource, resource))),
    html("th", { class: "number" }, heading("Apps", "applications")),
    html("th", { class: "number" }, heading("Waiting pods", "waiting")),
  ];
  return table(headings, rows);
}

/**
 * @param {Queue} queue
 * @param {string} resource
 * @returns {{used: number, wanted: number, guarantee?: number, max?: number, text: (value: number) => string}}
 */
function quota(queue, resource) {
  const [used = 0, wanted = 0, guarantee, max] = [queue.used, queue.waiting, queue.guaranteed, queue.max].map((of) => of[resource]);
  return { used, wanted, guarantee, max, text: inOneUnit(resource, used, guarantee, max, used ? 0 : wanted) };
}

/**
 * A bar as long as the queue's maximum or, without one, as the cluster.
 * @param {Queue} queue
 * @param {string} resource
 * @param {number} capacity
 * @returns {Child[]}
 */
function usage(queue, resource, capacity) {
  const { used, wanted, guarantee, max, text } = quota(queue, resource);
  return [
    html("span", used ? {} : { class: "quiet" }, text(used)),
    max !== undefined && html("span", { class: "quiet" }, ` / ${text(max)}`),
    bar({ used, wanted }, max ?? capacity, guarantee),
  ];
}

/**
 * @param {Cluster} cluster
 * @param {string} path
 * @returns {Child[]}
 */
export function queueDetail({ queues, nodes, ranked, resources }, path) {
  const queue = queues.find((candidate) => candidate.path === path);
  if (!queue) return [note("There is no such queue now.")];
  const { applications, runningApplications = 0, maxApplications, waitingPods } = queue;
  const relevant = ranked.filter((resource) => [queue.used, queue.waiting, queue.guaranteed, queue.max].some((amounts) => resource in amounts));
  const rooms = relevant.map((resource) => {
    const { used, wanted, guarantee, max, text } = quota(queue, resource);
    const figures = [`${text(wanted)} waiting`, guarantee !== undefined && `${text(guarantee)} guaranteed`, max !== undefined && `${text(max)} max`];
    return html(
      "div",
      { class: "room" },
      html("h3", {}, resource),
      html("p", {}, html("strong", {}, text(used)), " used"),
      bar({ used, wanted }, max ?? roomOf(nodes, resource).whole, guarantee),
      html("p", {}, figures.filter(Boolean).join(" · ")),
    );
  });
  return [
    html("p", { class: "named" }, ...badges(queueStates, queue)),
    facts({
      Work: html("a", { href: elsewhere({ view: "workloads", queue: path }) }, `${count(applications, "application")}, ${count(waitingPods, "waiting pod")}`),
      Running: !!maxApplications && `${number(runningApplications)} of at most ${count(maxApplications, "application")}`,
      "Over guarantee": queue.overGuarantee?.join(", "),
      "At max": queue.atMax?.join(", "),
      "At their limit": queue.limitsReached?.join(", "),
    }),
    section("Quota", ...rooms),
    section("Over time", ...historyCharts(queue, resources.find((resource) => relevant.includes(resource)) ?? "cpu")),
  ];
}
