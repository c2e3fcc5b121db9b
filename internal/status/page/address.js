// All that the user has chosen is in the URL's fragment, and nowhere else.

/** @typedef {"view" | "search" | "filter" | "state" | "queue" | "sort" | "fold" | "rows" | "resources" | "draw" | "open"} Setting */
/** @typedef {Partial<Record<Setting, string>>} Settings */

/** @returns {URLSearchParams} */
function current() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * @param {Setting} name
 * @returns {string}
 */
export function setting(name) {
  return current().get(name) ?? "";
}

/**
 * @param {Setting} name
 * @returns {string[]}
 */
export function listSetting(name) {
  return setting(name).split(",").filter(Boolean);
}

/**
 * The address of this view with some settings changed. An empty one is removed.
 * @param {Settings} changes
 * @param {URLSearchParams} [settings]
 * @returns {string}
 */
export function changed(changes, settings = current()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) settings.set(name, value);
    else settings.delete(name);
  }
  // These need no escape in a fragment, and names are full of them.
  return `#${String(settings).replace(/%2F|%3A|%2C|%40/g, decodeURIComponent)}`;
}

/**
 * The address of another view. Only the choice of resources goes along.
 * @param {Settings} settings
 * @returns {string}
 */
export function elsewhere(settings) {
  return changed({ ...settings, resources: setting("resources") }, new URLSearchParams());
}

/**
 * Changes settings without a step in the browser's history.
 * @param {Settings} changes
 * @returns {void}
 */
export function adjust(changes) {
  location.replace(changed(changes));
}

/**
 * Keeps a text field and a setting the same.
 * @param {HTMLInputElement} input
 * @param {Setting} name
 * @returns {void}
 */
export function bindInput(input, name) {
  let typing = 0;
  const store = () => {
    clearTimeout(typing);
    typing = 0;
    if (input.value !== setting(name)) adjust({ [name]: input.value, rows: "" });
  };
  const restore = () => {
    if (!typing) input.value = setting(name);
  };
  input.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(store, 250);
  });
  input.addEventListener("change", store);
  addEventListener("hashchange", restore);
  restore();
}

/** @returns {(text: string) => boolean} */
export function matcher() {
  const wanted = setting("filter").trim().toLowerCase();
  return (text) => text.toLowerCase().includes(wanted);
}

/** @returns {number} how many rows a list shows */
export function rowLimit() {
  return Math.max(0, Math.floor(Number(setting("rows")))) || 50;
}
