/** @import {Child} from "./dom.js" */
/** @import {Cluster} from "./room.js" */
import { adjust, bindInput, elsewhere, setting } from "./address.js";
import { showDetails, watchDetails } from "./details.js";
import { byId, html, show } from "./dom.js";
import { feed, refreshFeeds, trackFeeds } from "./feeds.js";
import { showHealth } from "./health.js";
import { historyCharts } from "./history.js";
import { showMap, watchMap } from "./map.js";
import { findNodes, nodeTable } from "./nodes.js";
import { largestQueues, queueList } from "./queues.js";
import { mainResource, rankResources, roomFigures } from "./room.js";
import { searchResults } from "./search.js";
import { concerns, queueNotices, summaryTiles } from "./summary.js";
import { usageList } from "./usage.js";
import { longestWaiting, workloadList } from "./workloads.js";

const tickMilliseconds = 1000;
const search = byId("search", HTMLInputElement);
const filter = byId("filter", HTMLInputElement);
const drawChoice = byId("draw", HTMLSelectElement);
const resourceChoice = byId("resources", HTMLElement);

/** @type {(id: string, children: Child[]) => void} */
const fill = (id, children) => show(byId(id, HTMLElement), children);

/** @type {Record<string, (cluster: Cluster) => void>} */
const views = {
  overview(cluster) {
    const [root] = cluster.queues;
    fill("summary", summaryTiles(cluster));
    fill("concerns", concerns(cluster));
    fill("history", root ? historyCharts(root, cluster.resources[0] ?? "cpu") : []);
    fill("longest", longestWaiting());
    fill("largest", largestQueues(cluster));
    drawMap(cluster, cluster.nodes);
  },
  workloads: () => fillList(workloadList()),
  queues: (cluster) => fillList(queueList(cluster)),
  nodes(cluster) {
    const { chips, found } = findNodes(cluster);
    fillList({ chips, content: nodeTable(found, cluster.resources) });
    fill("summary", cluster.resources.map((resource) => roomFigures(found, resource)));
    drawMap(cluster, found);
  },
  usage: (cluster) => fillList(usageList(cluster)),
  search: () => fill("list", searchResults(setting("search").trim())),
};

/**
 * @param {{chips: Element[], content: Child[]}} list
 * @returns {void}
 */
function fillList({ chips, content }) {
  fill("chips", chips);
  fill("list", content);
}

/**
 * @param {Cluster} cluster
 * @param {Cluster["nodes"]} nodes
 * @returns {void}
 */
function drawMap({ ranked }, nodes) {
  const drawn = ranked.includes(setting("draw")) ? setting("draw") : "";
  show(drawChoice, [html("option", { value: "" }, "Each node's main resource"), ...ranked.map((name) => html("option", { value: name }, name))]);
  drawChoice.value = drawn;
  fill("node-count", [nodes.length.toLocaleString("en")]);
  showMap(nodes, (node) => drawn || mainResource(node, ranked));
}

/** @returns {string} */
function currentView() {
  if (setting("search").trim()) return "search";
  return Object.hasOwn(views, setting("view")) ? setting("view") : "overview";
}

/**
 * Shows the parts of the page that belong to a view, and points its fixed links.
 * @param {string} view
 * @returns {void}
 */
function showFrame(view) {
  document.body.dataset.view = view;
  for (const part of document.querySelectorAll("[data-in]")) part.toggleAttribute("hidden", !part.getAttribute("data-in")?.split(" ").includes(view));
  for (const link of document.querySelectorAll("[data-to]")) {
    const target = link.getAttribute("data-to") ?? "";
    link.setAttribute("href", elsewhere({ view: target }));
    link.setAttribute("aria-current", target === view ? "page" : "false");
  }
  filter.placeholder = filter.ariaLabel = `Filter ${view}`;
  fill("schedulers", [feed("replica").value?.schedulerNames.join(", ")]);
}

/**
 * @param {Cluster} cluster
 * @returns {void}
 */
function showResourceChoice({ ranked, resources }) {
  const names = ranked.toSorted();
  show(resourceChoice, names.map((name) => html("label", { "data-key": name }, html("input", { type: "checkbox", value: name }), name)));
  for (const box of resourceChoice.querySelectorAll("input")) box.checked = resources.includes(box.value);
  resourceChoice.onchange = () => {
    const checked = [...resourceChoice.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
    adjust({ resources: ranked.filter((name) => checked.includes(name)).join(",") });
  };
}

/** @returns {void} */
function draw() {
  const view = currentView();
  const [queues, nodes] = [feed("queues").value, feed("nodes").value];
  showFrame(view);
  showHealth();
  byId("views", HTMLElement).hidden = !queues || !nodes;
  if (!queues || !nodes) return;
  const cluster = { queues: queues.items, nodes: nodes.items, ...rankResources(queues.items, nodes.items) };
  showResourceChoice(cluster);
  fill("notices", queueNotices());
  views[view]?.(cluster);
  showDetails(cluster);
}

/** @returns {void} */
function drawNow() {
  trackFeeds(draw);
  refreshFeeds(drawSoon);
}

let drawing = false;

/**
 * Lets answers that come together be drawn together.
 * @returns {void}
 */
function drawSoon() {
  if (drawing) return;
  drawing = true;
  setTimeout(() => {
    drawing = false;
    trackFeeds(draw);
    // Asking at each tick alone keeps the regular requests in step.
    refreshFeeds(drawSoon, true);
  }, 100);
}

bindInput(search, "search");
bindInput(filter, "filter");
watchMap();
watchDetails();
addEventListener("hashchange", drawNow);
addEventListener("resize", drawSoon);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawSoon);
drawChoice.addEventListener("change", () => adjust({ draw: drawChoice.value }));
byId("skip", HTMLElement).addEventListener("click", () => {
  if (byId("map-panel", HTMLElement).hidden) location.assign(elsewhere({ view: "nodes" }));
  drawNow();
  byId("node-map", HTMLElement).focus();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.select();
  search.focus();
});
const picker = byId("picker", HTMLDetailsElement);
addEventListener("click", (event) => (picker.open &&= event.composedPath().includes(picker)));

drawNow();
setInterval(() => {
  // A hidden tab costs Berth nothing.
  if (document.hidden) return;
  showHealth();
  refreshFeeds(drawSoon);
}, tickMilliseconds);
