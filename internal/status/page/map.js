// The node map is one canvas, because thousands of elements would make every
// refresh slow. A node is a tile that fills from the bottom.

/** @import {ClusterNode} from "./api.js" */
import { changed } from "./address.js";
import { byId, show } from "./dom.js";
import { nodeGlance } from "./nodes.js";
import { roomOf } from "./room.js";

/**
 * @typedef {object} Grid
 * @property {ClusterNode[]} nodes
 * @property {(node: ClusterNode) => string} resourceOf
 * @property {number} columns
 * @property {number} cell the side of a tile with its gap and label
 * @property {number} gap
 * @property {number} label the height of a node's name; 0 if there is no room
 */
/** @typedef {Record<string, string>} Palette */

const targetHeight = 200;
const maxCell = 110;
const labelledCell = 72;
const minCell = 9;
const fingerCell = 24;
/** With more nodes than this, tiles for a finger would make a map of many screens. */
const maxFingerNodes = 600;

const canvas = byId("node-map", HTMLCanvasElement);
const cursor = byId("node-cursor", HTMLElement);
const glance = byId("node-glance", HTMLElement);

let grid = layOut([], () => "", minCell);
/** The name of the node under the pointer or the keyboard's cursor. */
let chosen = "";

/** @returns {void} */
export function watchMap() {
  const open = (/** @type {ClusterNode | undefined} */ node) => node && location.assign(changed({ open: `node:${node.name}` }));
  canvas.addEventListener("pointermove", (event) => event.pointerType === "mouse" && choose(nodeAt(event)?.name ?? ""));
  canvas.addEventListener("pointerleave", () => choose(""));
  canvas.addEventListener("click", (event) => open(nodeAt(event)));
  canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && choose(chosen || (grid.nodes[0]?.name ?? "")));
  canvas.addEventListener("blur", () => (cursor.hidden = glance.hidden = true));
  canvas.addEventListener("keydown", (event) => {
    const index = grid.nodes.findIndex(({ name }) => name === chosen);
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -grid.columns, ArrowDown: grid.columns, Home: -Infinity, End: Infinity }[event.key];
    if (step) choose(grid.nodes[Math.max(0, Math.min(grid.nodes.length - 1, index + step))]?.name ?? "");
    else if (event.key === "Enter" || event.key === " ") open(grid.nodes[index]);
    else return;
    event.preventDefault();
    cursor.scrollIntoView({ block: "nearest" });
  });
}

/**
 * @param {MouseEvent} event
 * @returns {ClusterNode | undefined}
 */
function nodeAt({ offsetX, offsetY }) {
  const column = Math.floor(offsetX / grid.cell);
  return column < grid.columns ? grid.nodes[Math.floor(offsetY / grid.cell) * grid.columns + column] : undefined;
}

/**
 * @param {ClusterNode[]} nodes
 * @param {(node: ClusterNode) => string} resourceOf
 * @returns {void}
 */
export function showMap(nodes, resourceOf) {
  grid = layOut(nodes, resourceOf, canvas.clientWidth);
  draw();
  if (!cursor.hidden) choose(chosen);
}

/**
 * Finds the largest tiles with which all nodes fit the map.
 * @param {ClusterNode[]} nodes
 * @param {(node: ClusterNode) => string} resourceOf
 * @param {number} mapWidth
 * @returns {Grid}
 */
function layOut(nodes, resourceOf, mapWidth) {
  const smallest = matchMedia("(pointer: coarse)").matches && nodes.length <= maxFingerNodes ? fingerCell : minCell;
  for (let cell = maxCell; ; cell--) {
    const columns = Math.max(1, Math.floor(mapWidth / cell));
    if (cell > smallest && Math.ceil(nodes.length / columns) * cell > targetHeight) continue;
    return { nodes, resourceOf, columns, cell, gap: Math.ceil(cell / 12), label: cell >= labelledCell ? 20 : 0 };
  }
}

/**
 * @param {number} index
 * @returns {{x: number, y: number}}
 */
function cornerOf(index) {
  return { x: (index % grid.columns) * grid.cell, y: Math.floor(index / grid.columns) * grid.cell };
}

/** @returns {void} */
function draw() {
  const height = Math.ceil(grid.nodes.length / grid.columns) * grid.cell;
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const style = getComputedStyle(canvas);
  const names = ["used", "held", "reserved", "unavailable", "free", "quiet", "text", "bad"];
  const palette = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  pen.font = `11px ${style.fontFamily}`;
  const labels = grid.label ? shortNames(pen) : [];
  grid.nodes.forEach((node, index) => {
    const { x, y } = cornerOf(index);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, x * devicePixelRatio, y * devicePixelRatio);
    drawTile(pen, palette, node);
    pen.fillStyle = palette.quiet ?? "";
    if (labels[index]) pen.fillText(labels[index], 1, grid.cell - grid.gap - 5);
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Palette} palette
 * @param {ClusterNode} node
 * @returns {void}
 */
function drawTile(pen, palette, node) {
  const width = grid.cell - grid.gap;
  const height = width - grid.label;
  const { whole, parts } = roomOf([node], grid.resourceOf(node));
  const radius = Math.floor(width / 10);
  pen.save();
  pen.beginPath();
  pen.roundRect(0, 0, width, height, radius);
  if (radius || node.reservedFor) pen.clip();
  pen.globalAlpha = whole ? 1 : 0.35;
  pen.fillStyle = palette.free ?? "";
  pen.fillRect(0, 0, width, height);
  let top = height;
  for (const [part, value] of Object.entries(parts)) {
    const size = whole && Math.min(top, Math.ceil((height * value) / whole));
    top -= size;
    pen.fillStyle = palette[part] ?? "";
    if (size) pen.fillRect(0, top, width, size);
  }
  pen.globalAlpha = 1;
  // A reserved node is often full, so its fill alone would not show it.
  if (node.reservedFor) {
    pen.strokeStyle = palette.reserved ?? "";
    pen.lineWidth = Math.max(2, Math.min(8, width / 5));
    pen.stroke();
  }
  // A stroke means cordoned and a cross NotReady, so that colour is not the only sign.
  if (node.cordoned || node.notReady) {
    pen.beginPath();
    pen.moveTo(0, height);
    pen.lineTo(width, 0);
    if (node.notReady) {
      pen.moveTo(0, 0);
      pen.lineTo(width, height);
    }
    pen.strokeStyle = (node.notReady ? palette.bad : palette.text) ?? "";
    pen.lineWidth = 2;
    pen.stroke();
  }
  pen.restore();
}

/**
 * Drops each name's domain, and then as much of its front as must go.
 * @param {CanvasRenderingContext2D} pen
 * @returns {string[]} nothing if that would make two nodes look alike
 */
function shortNames(pen) {
  const labels = grid.nodes.map(({ name }) => {
    let text = name.replace(/\.[a-z].*/, "");
    while (pen.measureText(text).width > grid.cell - grid.gap) text = `…${text.slice(2)}`;
    return text;
  });
  return new Set(labels).size === labels.length ? labels : [];
}

/**
 * Shows the figures of the node of that name, or of none.
 * @param {string} name
 * @returns {void}
 */
function choose(name) {
  chosen = name;
  const index = grid.nodes.findIndex((node) => node.name === name);
  const node = grid.nodes[index];
  cursor.hidden = glance.hidden = !node;
  if (!node) return;
  show(glance, nodeGlance(node, grid.resourceOf(node)));
  const { x, y } = cornerOf(index);
  const side = grid.cell - grid.gap;
  Object.assign(cursor.style, { left: `${x}px`, top: `${y}px`, width: `${side}px`, height: `${side - grid.label}px` });
  const fitsAbove = canvas.getBoundingClientRect().top + y > glance.offsetHeight + 6;
  glance.style.left = `${Math.max(0, Math.min(x, canvas.clientWidth - glance.offsetWidth))}px`;
  glance.style.top = `${fitsAbove ? y - glance.offsetHeight - 6 : y + grid.cell + 4}px`;
}
