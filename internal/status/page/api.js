// The types of the status API, as ../api defines them.

/** @typedef {Record<string, number>} Amounts */

/**
 * @template T
 * @typedef {{time: string, items: T[], omitted?: number}} List
 */

/** @typedef {{schedulerNames: string[], waitingPods: number}} Replica */
/** @typedef {{time: string, problems: {message: string}[]}} Health */
/** @typedef {{time: string, used: Amounts, waitingPods: number, longestWaitSeconds: number}} Sample */
/** @typedef {{kind: "pod" | "workload" | "queue" | "node", namespace?: string, name: string, workload?: string, node?: string}} Match */

/**
 * @typedef {object} Queue
 * @property {string} path
 * @property {boolean} leaf
 * @property {boolean} draining
 * @property {Amounts} guaranteed
 * @property {Amounts} max
 * @property {Amounts} used
 * @property {Amounts} waiting
 * @property {number} applications
 * @property {number} waitingPods
 * @property {string[]} [overGuarantee]
 * @property {string[]} [atMax]
 * @property {number} [runningApplications]
 * @property {number} [maxApplications]
 * @property {boolean} [full]
 * @property {string[]} [limitsReached]
 */

/** @typedef {List<Queue> & {refused?: string, outside?: {cause: string, pods: number}[]}} Queues */

/**
 * @typedef {object} Workload
 * @property {string} namespace
 * @property {string} name
 * @property {string} queue
 * @property {string} state
 * @property {string} [reason]
 * @property {string} created
 * @property {string} [deadline]
 * @property {{name: string, min: number, bound: number, placeholders: {held: number}}[]} groups
 * @property {string[]} reservedNodes
 * @property {boolean} [gang]
 * @property {string} [owner]
 * @property {number} [boundPods]
 * @property {number} [waitingPods]
 * @property {Amounts} [used]
 * @property {Amounts} [waiting]
 */

/** @typedef {List<Workload> & {totals: {workloads: number, states?: Record<string, number>}}} Workloads */

/**
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {boolean} [cordoned]
 * @property {boolean} [notReady]
 * @property {Amounts} allocatable
 * @property {Amounts} used
 * @property {Amounts} held
 * @property {Amounts} reserved
 * @property {Amounts} [free]
 * @property {string} [reservedFor]
 */

/** @typedef {{use: string, namespace?: string, name: string, queue?: string, pods?: number, amount: Amounts}} Claim */
/** @typedef {ClusterNode & {claims?: Claim[]}} NodeDetail */
/** @typedef {{application: string, amount: Amounts}} Holder */

/**
 * @typedef {object} Explanation
 * @property {string} namespace
 * @property {string} name
 * @property {string} [application]
 * @property {string} [queue]
 * @property {boolean} waiting
 * @property {string} [reason]
 * @property {number} [position]
 * @property {number} [inLine]
 * @property {Amounts} needs
 * @property {Amounts} lacks
 * @property {string} [lacksIn]
 * @property {Holder[]} holders
 * @property {Holder[]} [ahead]
 * @property {number} [aheadOmitted]
 * @property {{node: string, fault: string}[]} [repairs]
 * @property {{by?: string, unknown?: string}} [start]
 * @property {string} [remedy]
 */

/** @typedef {{name: string, hours: Amounts, lostHours: Amounts, decayedHours: Amounts, startedPods: number, waitHours: number}} Usage */

/**
 * What each route answers with.
 * @typedef {object} Routes
 * @property {Health} health
 * @property {Replica} replica
 * @property {Queues} queues
 * @property {List<ClusterNode>} nodes
 * @property {NodeDetail} node
 * @property {Workloads} workloads
 * @property {Explanation} why
 * @property {List<Match>} search
 * @property {List<Sample>} history
 * @property {{since: string, queues: Usage[], users: Usage[]}} usage
 */

/**
 * @template {keyof Routes} R
 * @param {R} route
 * @param {string} query
 * @returns {Promise<Routes[R]>}
 */
export async function get(route, query) {
  // Berth answers for its health within about three seconds, whatever is wrong.
  const seconds = route === "health" ? 5 : 30;
  const response = await fetch(`api/v1/${route}?${query}`, { signal: AbortSignal.timeout(1000 * seconds) }).catch((/** @type {Error} */ error) => {
    throw new Error(error.name === "TimeoutError" ? `Berth did not answer within ${seconds} seconds` : "Berth cannot be reached. Check that berth ui still runs");
  });
  if (!response.ok) {
    /** @type {{error: string}} */
    const failure = await response.json();
    throw new Error(failure.error);
  }
  return response.json();
}
