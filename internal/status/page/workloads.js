/** @import {Amounts, Explanation, Holder, Workload, Workloads} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { changed, elsewhere, rowLimit, setting } from "./address.js";
import { html } from "./dom.js";
import { feed, seldom } from "./feeds.js";
import { amounts, count, duration, number } from "./format.js";
import { badge, bar, chips, entry, facts, link, listNote, note, pending, section } from "./parts.js";

/**
 * The tone of each state, in the order in which they are offered.
 * @type {Record<string, string>}
 */
export const workloadTones = { Waiting: "attention", Degraded: "bad", Rejected: "bad", Invalid: "bad", Gated: "quiet", Failed: "bad", Admitted: "info", Running: "good", Completing: "quiet" };

/**
 * Stays on show while the list for a new filter loads.
 * @type {Workloads | undefined}
 */
let lastList;

/** @returns {{chips: Element[], content: Child[]}} */
export function workloadList() {
  const [queue, state] = [setting("queue"), setting("state")];
  const list = feed("workloads", { all: "true", queue, state, search: setting("filter").trim(), limit: String(rowLimit()) });
  lastList = list.value ?? (list.error ? undefined : lastList);
  if (!lastList) return { chips: [], content: [pending(list)] };
  const { items, omitted = 0, totals, time } = lastList;
  const choices = Object.keys({ ...workloadTones, ...totals.states }).map((key) => ({ key, label: key, total: totals.states?.[key] ?? 0 }));
  const all = { key: "", label: "All", total: choices.reduce((sum, { total }) => sum + total, 0) };
  const inQueue = queue ? [html("a", { class: "chip", href: changed({ queue: "" }), "aria-current": "true", "aria-label": `Look beyond queue ${queue}` }, `In ${queue} ✕`)] : [];
  return {
    chips: [...inQueue, ...chips([all, ...choices])],
    content: [...items.map((workload) => card(workload, Date.parse(time))), listNote(items.length, items.length + omitted, "workload")],
  };
}

/** @returns {import("./feeds.js").Feed<Workloads>} the oldest that wait, and the totals of all */
export function oldestWaiting() {
  return feed("workloads", { all: "true", state: "Waiting", limit: "3" });
}

/** @returns {Child[]} */
export function longestWaiting() {
  const list = oldestWaiting();
  if (!list.value) return [pending(list)];
  const { items, time } = list.value;
  return items.length ? items.map((workload) => card(workload, Date.parse(time))) : [note("Nothing waits in line.")];
}

/**
 * @param {Workload} workload
 * @param {number} now
 * @returns {Element}
 */
function card(workload, now) {
  const { namespace, name, queue, created, deadline, reservedNodes, reason, used = {}, waiting = {} } = workload;
  const details = [
    size("uses", used),
    size("asks for", waiting),
    queue,
    `${duration(now - Date.parse(created))}\u00a0old`,
    deadline && `times out in\u00a0${duration(Date.parse(deadline) - now)}`,
    reservedNodes.length > 0 && `${count(reservedNodes.length, "node")} reserved`,
  ];
  return html(
    "article",
    { "data-key": `${namespace}/${name}` },
    html("h3", { class: "named" }, link("workload", `${namespace}/${name}`, html("span", { class: "quiet" }, `${namespace}/`), html("wbr", {}), name), stateBadge(workload)),
    progress(workload),
    html("p", { class: "quiet facts" }, details.filter(Boolean).join(" · ")),
    !!reason && html("p", { class: "reason" }, reason),
  );
}

/**
 * @param {string} verb
 * @param {Amounts} values
 * @returns {string} their devices or, without any, their CPU
 */
function size(verb, values) {
  const devices = Object.entries(values).filter(([resource]) => resource.includes("/"));
  const text = amounts(devices.length || !values.cpu ? Object.fromEntries(devices) : { cpu: values.cpu });
  return text && `${verb} ${text}`;
}

/**
 * @param {Workload} workload
 * @returns {Element}
 */
function stateBadge({ state }) {
  return badge(state, workloadTones[state] ?? "quiet");
}

/**
 * @param {Workload} workload
 * @returns {Element}
 */
function progress({ groups, boundPods = 0, waitingPods = 0 }) {
  const min = groups.reduce((sum, group) => sum + group.min, 0);
  const held = groups.reduce((sum, group) => sum + group.placeholders.held, 0);
  const whole = Math.max(min, boundPods + waitingPods);
  const text = `${number(boundPods)} of ${count(whole, "pod")} bound${held ? `, ${number(held)} held` : ""}`;
  return html("div", { class: "progress quiet" }, text, bar({ used: boundPods, held }, whole));
}

/**
 * @param {string} key NAMESPACE/NAME, where the name may have slashes too
 * @returns {{namespace: string, name: string}}
 */
function splitKey(key) {
  const [namespace = "", ...rest] = key.split("/");
  return { namespace, name: rest.join("/") };
}

/**
 * @param {string} key
 * @returns {Child[]}
 */
export function workloadDetail(key) {
  const { namespace, name } = splitKey(key);
  const [list, why] = [feed("workloads", { all: "true", namespace, search: name }, seldom), feed("why", { namespace, name }, seldom)];
  if (!list.value) return [pending(list)];
  const workload = list.value.items.find((candidate) => candidate.name === name);
  if (!workload) return podDetail(key);
  const { queue, owner, created, deadline, groups, reservedNodes, used = {}, reason } = workload;
  const now = Date.parse(list.value.time);
  return [
    html("div", { class: "named" }, stateBadge(workload), progress(workload)),
    !!reason && html("p", { class: "callout" }, reason),
    facts({
      Queue: queue && link("queue", queue),
      Owner: owner,
      Age: duration(now - Date.parse(created)),
      "Times out": deadline && `in ${duration(Date.parse(deadline) - now)}`,
      Uses: amounts(used),
      Reserved: reservedNodes.length > 0 && html("a", { href: elsewhere({ view: "nodes", state: "reserved", filter: key }) }, count(reservedNodes.length, "node")),
    }),
    ...(reason ? (why.value ? explanation(why.value, now) : [pending(why)]) : []),
    section("Task groups", ...groups.map((group) => entry(group.name, group.name, `${number(group.bound)} bound and ${number(group.placeholders.held)} held, of a minimum of ${number(group.min)}`))),
  ];
}

/**
 * @param {string} key
 * @returns {Child[]}
 */
export function podDetail(key) {
  const why = feed("why", splitKey(key), seldom);
  if (!why.value || why.error) return [pending(why)];
  const { namespace, application, queue, waiting, reason } = why.value;
  return [
    html("p", { class: "named" }, waiting ? badge("Waiting", "attention") : badge("Started", "good")),
    !!reason && html("p", { class: "callout" }, reason),
    facts({ Workload: application && link("workload", `${namespace}/${application}`), Queue: queue && link("queue", queue) }),
    ...explanation(why.value, Date.parse(feed("queues").value?.time ?? "")),
  ];
}

/**
 * @param {Explanation} why
 * @param {number} now
 * @returns {Child[]}
 */
function explanation({ waiting, position, inLine = 0, needs, lacks, lacksIn, holders, ahead = [], aheadOmitted, repairs = [], start, remedy }, now) {
  if (!waiting) return [];
  const rows = {
    "In line": !!position && `${number(position)} of ${number(inLine)}`,
    Starts: start?.by ? `within ${duration(Date.parse(start.by) - now)}` : start?.unknown && `not known: ${start.unknown}`,
    Needs: amounts(needs),
    Lacks: amounts(lacks) && `${amounts(lacks, needs)} ${lacksIn ? `in queue ${lacksIn}` : "on nodes"}`,
    "To start": remedy,
  };
  return [
    section("Why it waits", Object.values(rows).some(Boolean) && facts(rows)),
    section("Held by", ...holders.map((holder) => holderEntry(holder, needs))),
    section("Ahead of it", ...ahead.map((holder) => holderEntry(holder, needs)), !!aheadOmitted && note(`And ${number(aheadOmitted)} more.`)),
    section("Nodes to repair", ...repairs.map(({ node, fault }) => entry(node, link("node", node), fault))),
  ];
}

/**
 * @param {Holder} holder
 * @param {Amounts} needs
 * @returns {Element}
 */
function holderEntry({ application, amount }, needs) {
  return entry(application, application.includes("/") ? link("workload", application) : application, amounts(amount, needs));
}
