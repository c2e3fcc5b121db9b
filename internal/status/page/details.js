// The details of one node, queue, workload or pod open in a dialog over any view.

/** @import {Child} from "./dom.js" */
/** @import {Cluster} from "./room.js" */
import { changed, setting } from "./address.js";
import { byId, show } from "./dom.js";
import { nodeDetail } from "./nodes.js";
import { queueDetail } from "./queues.js";
import { podDetail, workloadDetail } from "./workloads.js";

const dialog = byId("details", HTMLDialogElement);
const title = byId("details-name", HTMLElement);

/** @type {Map<string, (cluster: Cluster, name: string) => Child[]>} */
const kinds = new Map([
  ["node", nodeDetail],
  ["queue", queueDetail],
  ["workload", (_, key) => workloadDetail(key)],
  ["pod", (_, key) => podDetail(key)],
]);

let shown = "";

/** @returns {void} */
export function watchDetails() {
  const close = () => location.assign(changed({ open: "" }));
  dialog.addEventListener("cancel", close);
  dialog.addEventListener("click", ({ target }) => target === dialog && close());
  byId("details-close", HTMLElement).addEventListener("click", close);
}

/**
 * @param {Cluster} cluster
 * @returns {void}
 */
export function showDetails(cluster) {
  const open = setting("open");
  const [kind = "", ...rest] = open.split(":");
  const [describe, name] = [kinds.get(kind), rest.join(":")];
  if (describe) {
    show(byId("details-kind", HTMLElement), [kind]);
    show(title, [name]);
    show(byId("details-body", HTMLElement), describe(cluster, name));
  }
  if (open === shown) return;
  shown = open;
  if (!describe) return dialog.close();
  if (!dialog.open) dialog.showModal();
  title.focus();
}
