import { byId, html, show } from "./dom.js";
import { feed } from "./feeds.js";
import { duration, sentence } from "./format.js";

/** Figures that are older than this are not live, even if all else is well. */
const staleAfter = 20_000;

/**
 * Says whether scheduling works, what is wrong if not, and how old the figures are.
 * @returns {void}
 */
export function showHealth() {
  const [health, queues] = [feed("health"), feed("queues")];
  const failure = health.error ?? queues.error;
  const found = health.error ? [] : (health.value?.problems ?? []).map(({ message }) => message);
  const problems = found.length || !failure ? found : [sentence(failure)];
  const age = dataAge();
  const [state, label] = verdict(found.length > 0, !!failure, age);
  document.body.dataset.health = state;
  show(byId("connection", HTMLElement), [label]);
  show(byId("problems", HTMLElement), problems.map((message) => html("p", {}, message)));
  show(byId("age", HTMLElement), [age !== undefined && state !== "live" && `The figures below are ${duration(age)} old.`]);
  byId("trouble", HTMLElement).hidden = state === "live" || state === "connecting";
}

/**
 * @param {boolean} broken
 * @param {boolean} unreachable
 * @param {number | undefined} age
 * @returns {[state: string, label: string]}
 */
function verdict(broken, unreachable, age) {
  if (broken) return ["broken", "Not scheduling"];
  if (unreachable) return ["stale", "No contact"];
  if (age === undefined || !feed("health").value) return ["connecting", "Connecting"];
  return age > staleAfter ? ["stale", "Out of date"] : ["live", "Live"];
}

/**
 * Never compares the browser's clock with Berth's, since the two may differ.
 * @returns {number | undefined} milliseconds
 */
function dataAge() {
  const [health, queues] = [feed("health"), feed("queues")];
  if (!queues.value) return undefined;
  const sinceReceived = performance.now() - queues.received;
  if (!health.value) return sinceReceived;
  const berthNow = Date.parse(health.value.time) + performance.now() - health.received;
  return Math.max(sinceReceived, berthNow - Date.parse(queues.value.time));
}
