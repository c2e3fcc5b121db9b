/** @import {Usage} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Cluster} from "./room.js" */
import { changed, matcher, rowLimit, setting } from "./address.js";
import { html } from "./dom.js";
import { feed, seldom } from "./feeds.js";
import { duration, inOneUnit, number } from "./format.js";
import { listNote, note, pending, table } from "./parts.js";

/**
 * The figures of berth usage for one resource, with a chip for each of the others.
 * @param {Cluster} cluster
 * @returns {{chips: Element[], content: Child[]}}
 */
export function usageList({ resources }) {
  const usage = feed("usage", {}, seldom);
  if (!usage.value) return { chips: [], content: [pending(usage)] };
  const { since, queues, users } = usage.value;
  const resource = resources.find((name) => name === setting("state")) ?? resources[0] ?? "cpu";
  const chips = resources.map((name) => html("a", { class: "chip", href: changed({ state: name }), "aria-current": String(name === resource) }, name));
  const began = new Date(since).toLocaleDateString("en", { dateStyle: "medium" });
  return { chips, content: [note(`Hours of ${resource} since ${began}`), ...heaviest("Queue", queues, resource), ...heaviest("User", users, resource)] };
}

/**
 * @param {string} kind
 * @param {Usage[]} all
 * @param {string} resource
 * @returns {Child[]}
 */
function heaviest(kind, all, resource) {
  const matches = matcher();
  const found = all.filter(({ name }) => matches(name)).sort((a, b) => (b.hours[resource] ?? 0) - (a.hours[resource] ?? 0));
  const rows = found.slice(0, rowLimit()).map((usage) => row(usage, resource));
  const headings = labels.map((label) => html("th", { class: "number" }, label));
  return [table([html("th", {}, kind), ...headings], rows), listNote(rows.length, found.length, kind.toLowerCase())];
}

const labels = ["Hours", "Decayed", "Lost", "Pods started", "Mean wait"];

/**
 * @param {Usage} usage
 * @param {string} resource
 * @returns {Element}
 */
function row({ name, hours, decayedHours, lostHours, startedPods, waitHours }, resource) {
  const text = inOneUnit(resource, hours[resource]);
  const figures = [
    ...[hours, decayedHours, lostHours].map((of) => text(of[resource] ?? 0)),
    number(startedPods),
    startedPods ? duration((3_600_000 * waitHours) / startedPods) : "-",
  ];
  const cells = figures.map((figure, i) => html("td", { class: "number", "data-label": labels[i] ?? "" }, figure));
  return html("tr", { "data-key": name }, html("th", { scope: "row" }, name), ...cells);
}
