/** @import {Settings} from "./address.js" */
/** @import {Child} from "./dom.js" */
/** @import {Cluster} from "./room.js" */
import { elsewhere } from "./address.js";
import { html } from "./dom.js";
import { feed } from "./feeds.js";
import { count, number } from "./format.js";
import { nodeStates } from "./nodes.js";
import { queueStates } from "./queues.js";
import { roomFigures } from "./room.js";
import { oldestWaiting, workloadTones } from "./workloads.js";

/**
 * @param {Cluster} cluster
 * @returns {Element[]}
 */
export function summaryTiles({ nodes, resources }) {
  const states = oldestWaiting().value?.totals.states ?? {};
  const waitingPods = feed("replica").value?.waitingPods;
  /** @type {(state: string) => Element} */
  const inState = (state) =>
    html("li", {}, html("a", { href: elsewhere({ view: "workloads", state }) }, html("b", {}, number(states[state] ?? 0)), ` ${state.toLowerCase()}`));
  const work = html(
    "div",
    { class: "room" },
    html("h3", {}, "Workloads"),
    html("p", {}, html("strong", {}, waitingPods === undefined ? "…" : number(waitingPods)), waitingPods === 1 ? " pod waits" : " pods wait"),
    html("ul", { class: "legend plain" }, ...["Waiting", "Admitted", "Running"].map(inState)),
  );
  return [...resources.map((resource) => roomFigures(nodes, resource)), work];
}

/**
 * Links to whatever an operator may have to act on.
 * @param {Cluster} cluster
 * @returns {Child[]}
 */
export function concerns({ nodes, queues }) {
  const states = oldestWaiting().value?.totals.states ?? {};
  /** @type {(total: number, noun: string, label: string, tone: string, where: Settings) => Child} */
  const concern = (total, noun, label, tone, where) =>
    total > 0 && html("a", { class: `chip ${tone}`, href: elsewhere(where), "data-key": label }, `${count(total, noun)} ${label === "NotReady" ? label : label.toLowerCase()}`);
  return [
    ...nodeStates
      .filter(({ key }) => key === "not-ready" || key === "cordoned")
      .map(({ key, label, tone, holds }) => concern(nodes.filter(holds).length, "node", label, tone, { view: "nodes", state: key })),
    ...["Degraded", "Rejected", "Invalid", "Failed", "Gated"].map((state) => concern(states[state] ?? 0, "workload", state, workloadTones[state] ?? "", { view: "workloads", state })),
    ...queueStates
      .filter(({ tone }) => tone)
      .map(({ key, label, tone, holds }) => concern(queues.filter(holds).length, "queue", label, tone, { view: "queues", state: key })),
  ];
}

/**
 * Says what the tree of queues does not show.
 * @returns {Child[]}
 */
export function queueNotices() {
  const { refused, outside = [] } = feed("queues").value ?? {};
  const causes = outside.map(({ cause, pods }) => `${count(pods, "pod")} (${cause})`).join(", ");
  return [
    !!refused && html("p", { class: "callout bad" }, html("b", {}, "Berth refused queues.yaml, so its changes are not in force. "), refused),
    !!causes && html("p", { class: "quiet outside" }, `Waiting in no queue: ${causes}.`),
  ];
}
