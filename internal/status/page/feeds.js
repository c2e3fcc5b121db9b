// A view asks for its data each time it is drawn, and gets what has arrived so
// far. Only what the last drawing asked for is kept fresh.

/** @import {Routes} from "./api.js" */
import { get } from "./api.js";

/**
 * @template T
 * @typedef {object} Feed
 * @property {T} [value] the last answer, which outlives a failure
 * @property {string} [error]
 * @property {number} received when the value came, by performance.now
 * @property {number} due when to ask again
 * @property {boolean} wanted
 * @property {number} interval milliseconds between requests
 * @property {() => Promise<T>} load
 */

const usualInterval = 2000;
/** The interval for an answer that is dear, or changes slowly. */
export const seldom = 10_000;
/** Lets a request go on the tick at which it is all but due. */
const slack = 200;

/** @type {Map<string, Feed<unknown>>} */
const feeds = new Map();

/**
 * @template {keyof Routes} R
 * @param {R} route
 * @param {Record<string, string>} [parameters] of which the empty are left out
 * @param {number} [interval]
 * @returns {Feed<Routes[R]>}
 */
export function feed(route, parameters = {}, interval = usualInterval) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  const key = `${route}?${query}`;
  const found = feeds.get(key) ?? { received: 0, due: 0, wanted: true, interval, load: () => get(route, query) };
  found.wanted = true;
  feeds.set(key, found);
  return /** @type {Feed<Routes[R]>} */ (found);
}

/**
 * Runs draw, and forgets the feeds that it did not ask for.
 * @param {() => void} draw
 * @returns {void}
 */
export function trackFeeds(draw) {
  for (const known of feeds.values()) known.wanted = false;
  draw();
  for (const [key, { wanted }] of feeds) if (!wanted) feeds.delete(key);
}

/**
 * Starts the requests that are due.
 * @param {() => void} arrived
 * @param {boolean} [onlyNew]
 * @returns {void}
 */
export function refreshFeeds(arrived, onlyNew = false) {
  const now = onlyNew ? 0 : performance.now();
  for (const known of feeds.values()) if (known.due <= now) void refresh(known).then(arrived);
}

/**
 * @param {Feed<unknown>} known
 * @returns {Promise<void>}
 */
async function refresh(known) {
  const started = performance.now();
  known.due = Infinity;
  try {
    known.value = await known.load();
    known.error = undefined;
    known.received = performance.now();
    known.due = started + known.interval - slack;
  } catch (error) {
    known.error = error instanceof Error ? error.message : String(error);
    known.due = performance.now() + usualInterval;
  }
}
