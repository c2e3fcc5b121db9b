/** @import {Amounts} from "./api.js" */

const fine = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const rough = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const byteUnits = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/**
 * Writes amounts that are read together in one unit, that of the largest.
 * @param {string} resource
 * @param {(number | undefined)[]} values
 * @returns {(value: number) => string}
 */
export function inOneUnit(resource, ...values) {
  if (!/^((memory|ephemeral-storage)(@|$)|hugepages-)/.test(resource)) return (value) => (value < 10 ? fine : rough).format(value);
  const largest = Math.max(1, ...values.map((value) => value ?? 0));
  const natural = Math.floor(Math.log2(largest) / 10);
  // Pods ask in Gi, so a node of a few Ti is read in Gi too.
  const power = largest < 10 * 1024 ** 4 ? Math.min(3, natural) : natural;
  return (value) => {
    const scaled = value / 1024 ** power;
    return value ? `${scaled < 0.05 ? "<0.1" : rough.format(scaled)}${byteUnits[power]}` : "0";
  };
}

/**
 * @param {Amounts} values
 * @param {Amounts} [beside] what they are compared with, which sets the units
 * @returns {string} devices first
 */
export function amounts(values, beside = values) {
  return Object.entries(values)
    .sort(([a], [b]) => Number(b.includes("/")) - Number(a.includes("/")))
    .map(([resource, value]) => (resource === "pods" ? count(value, "pod") : `${inOneUnit(resource, beside[resource] ?? value)(value)}\u00a0${resource}`))
    .join(", ");
}

/**
 * @param {number} value
 * @returns {string}
 */
export function number(value) {
  return fine.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 * @returns {string}
 */
export function count(value, noun) {
  return `${number(value)}\u00a0${noun}${value === 1 ? "" : "s"}`;
}

/**
 * @param {string} text
 * @returns {string}
 */
export function sentence(text) {
  return text.replace(/^(?!berth ui)./, (first) => first.toUpperCase()).replace(/[^.]$/, "$&.");
}

/**
 * @param {number} milliseconds
 * @returns {string}
 */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 36_000) return `${Math.floor(seconds / 3600)}h\u00a0${Math.floor(seconds / 60) % 60}m`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86_400)}d`;
}
