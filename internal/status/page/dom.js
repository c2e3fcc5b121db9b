// Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string>} Attributes */

/**
 * @param {Element} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {Element}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {Element}
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {Element}
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

/**
 * Makes parent's children equal to wanted. It touches only what differs, so
 * that focus, selection and scrolling outlive a refresh. A child with a
 * data-key stays the same element wherever it moves in the list.
 * @param {Element} parent
 * @param {Child[]} wanted
 * @returns {void}
 */
export function show(parent, wanted) {
  const spare = new Map(identify([...parent.childNodes]));
  const nodes = wanted.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
  const children = identify(nodes).map(([key, next]) => {
    const current = spare.get(key);
    spare.delete(key);
    return current ? morph(current, next) : next;
  });
  for (const unused of spare.values()) parent.removeChild(unused);
  // Moving an element takes its focus away, so the others move around it.
  children.forEach((child, i) => {
    if (child.contains(document.activeElement)) while (parent.childNodes[i] !== child) parent.childNodes[i]?.remove();
    else if (parent.childNodes[i] !== child) parent.insertBefore(child, parent.childNodes[i] ?? null);
  });
}

/**
 * Names each node by its kind, its data-key, and how many such came before it.
 * @param {Node[]} nodes
 * @returns {[string, Node][]}
 */
function identify(nodes) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return nodes.map((node) => {
    const kind = `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return [`${seen.get(kind)} ${kind}`, node];
  });
}

/**
 * @param {Node} current
 * @param {Node} next
 * @returns {Node} current
 */
function morph(current, next) {
  if (current.isEqualNode(next)) return current;
  if (current instanceof Element && next instanceof Element) {
    for (const name of current.getAttributeNames()) if (!next.hasAttribute(name)) current.removeAttribute(name);
    for (const { name, value } of next.attributes) current.setAttribute(name, value);
    show(current, [...next.childNodes]);
  } else {
    current.nodeValue = next.nodeValue;
  }
  return current;
}
