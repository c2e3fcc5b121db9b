/** @import {Queue, Sample} from "./api.js" */
import { html, svg } from "./dom.js";
import { feed, seldom } from "./feeds.js";
import { duration, inOneUnit, number } from "./format.js";
import { pending } from "./parts.js";

const minute = 60_000;
const shortestSpan = 10 * minute;
/** Berth takes a sample each minute, so after this it was not acting. */
const longestGap = 3 * minute;

/**
 * Charts of a queue's usage and waits.
 * @param {Queue} queue
 * @param {string} resource
 * @returns {Element[]}
 */
export function historyCharts(queue, resource) {
  const history = feed("history", { queue: queue.path }, seldom);
  const samples = history.value?.items;
  if (!samples) return [pending(history)];
  const used = (/** @type {Sample} */ sample) => sample.used[resource] ?? 0;
  return [
    chart(`${resource} in use`, "used", samples, used, inOneUnit(resource, ...samples.map(used))),
    chart(queue.leaf ? "Waiting pods" : "Pods waiting in queues", "wanted", samples, (sample) => sample.waitingPods, number),
    chart("Longest wait of a gang", "wanted", samples, (sample) => 1000 * sample.longestWaitSeconds, duration),
  ];
}

/**
 * @param {string} title
 * @param {string} colour
 * @param {Sample[]} samples
 * @param {(sample: Sample) => number} measure
 * @param {(value: number) => string} text
 * @returns {Element}
 */
function chart(title, colour, samples, measure, text) {
  const points = samples.map((sample) => ({ time: Date.parse(sample.time), value: measure(sample) }));
  const last = points.at(-1) ?? { time: 0, value: 0 };
  const span = Math.max(shortestSpan, last.time - (points[0]?.time ?? 0));
  const peak = Math.max(0, ...points.map(({ value }) => value));
  /** @type {{x: number, y: number}[][]} */
  const runs = [];
  points.forEach(({ time, value }, i) => {
    if (time - (points[i - 1]?.time ?? -Infinity) > longestGap) runs.push([]);
    runs.at(-1)?.push({ x: 100 - (100 * (last.time - time)) / span, y: 98 - (94 * value) / (peak || 1) });
  });
  const shapes = runs.flatMap((run) => {
    const line = run.map(({ x, y }) => `${x.toFixed(2)},${y.toFixed(1)}`).join(" ");
    return [svg("polygon", { points: `${run[0]?.x},100 ${line} ${run.at(-1)?.x},100` }), svg("polyline", { points: line })];
  });
  return html(
    "figure",
    { class: `chart ${colour}` },
    html("figcaption", {}, html("h3", {}, title), html("p", {}, html("b", {}, text(last.value)), ` now, peak ${text(peak)}`)),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...shapes),
    html("p", { class: "axis" }, html("span", {}, `${duration(span + minute / 2)} ago`), html("span", {}, "now")),
  );
}
