// What both pages do with the document. Names from the data enter it only as text.

const NOTICE_MS = 6000;
/** A second press of a key within this time is taken for a slip of the finger. */
export const DOUBLE_PRESS_MS = 450;

/** @returns {HTMLElement} */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no element ${id}`);
  return found;
}

export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

/** A name as typed, without extra spaces and without characters that a file cannot hold. */
export const tidied = (name) => name.replace(/[\s\p{Cc}\p{Cs}\ufffd]+/gu, ' ').trim();

/** What all spellings of one name share. */
export const folded = (name) => name.normalize('NFKC').toLowerCase();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties).append(...children);
  return made;
}

/** @param {Record<string, string>} texts */
export function setTexts(texts) {
  for (const [id, text] of Object.entries(texts)) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
}

/** @param {Record<string, unknown>} buttons */
export function setEnabled(buttons) {
  for (const [id, enabled] of Object.entries(buttons)) byId(id).toggleAttribute('disabled', !enabled);
}

export function setSource(picture, address) {
  if (picture.getAttribute('src') !== address) picture.src = address;
}

export function showTitle({ title, savedIn }, job) {
  document.title = `${title}: ${job}`;
  setTexts({ title });
  byId('saved').title = savedIn;
}

let noticeTimer = 0;

/** Say for a few seconds why a key or a click did nothing. It covers the line of the next step. */
export function showNotice(message) {
  Object.assign(byId('notice'), { textContent: message, hidden: !message });
  clearTimeout(noticeTimer);
  if (message) noticeTimer = setTimeout(() => showNotice(''), NOTICE_MS);
}

/** Keep one child for each key, so that pictures and the focus survive an update. */
export function reconcile(parent, items, keyOf, create, update) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const wanted = new Set(items.map((item) => String(keyOf(item))));
  for (const [key, child] of old) if (!wanted.has(key)) child.remove();
  let next = parent.firstElementChild;
  for (const item of items) {
    const key = String(keyOf(item));
    const child = old.get(key) ?? create(item);
    child.dataset.key = key;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, item);
  }
}

/** Give the keys back to the page. */
export function dropFocus() {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

/** Whether the focused control needs this key for itself. Escape leaves any control. */
function belongsToControl(event) {
  const { target, key } = event;
  if (target.matches('[type=text]')) return !event.ctrlKey && !event.metaKey;
  if (target.matches('[type=range]')) return key.startsWith('Arrow');
  return target.matches('button') && ['Enter', ' '].includes(key);
}

/**
 * Run an action for the button whose id is its name, and for each key that `keys` gives it.
 * @param {Record<string, (event?: any) => unknown>} actions
 * @param {Record<string, string>} keys
 * @param {Record<string, string>} fieldKeys The keys that also act while a text is being typed.
 */
export function bindActions(actions, keys, fieldKeys) {
  const help = /** @type {HTMLDialogElement} */ (byId('keys'));
  const all = { help: () => help.showModal(), ...actions };
  for (const [name, action] of Object.entries(all)) {
    document.getElementById(name)?.addEventListener('click', () => action());
  }
  // A clicked button would keep the focus, and take Enter and Space for itself.
  addEventListener('mousedown', (event) => {
    if (!(event.target instanceof Element) || !event.target.closest('button')) return;
    event.preventDefault();
    dropFocus();
  });
  addEventListener('keydown', (event) => {
    if (event.defaultPrevented || event.altKey || event.isComposing || help.open) return;
    if (event.key === 'Escape') dropFocus();
    if (belongsToControl(event)) return;
    const inField = event.target instanceof Element && event.target.matches('[type=text]');
    const action = all[(inField ? fieldKeys : { '?': 'help', ...keys, ...fieldKeys })[keyName(event)]];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

/** @param {KeyboardEvent} event */
function keyName(event) {
  const isLetter = /^[a-z]$/i.test(event.key);
  const control = event.ctrlKey || event.metaKey ? 'Ctrl+' : '';
  const shift = event.shiftKey && (isLetter || event.key.length > 1) ? 'Shift+' : '';
  return control + shift + (isLetter ? event.key.toUpperCase() : event.key);
}

/**
 * How much a turn of the wheel, or a pinch on a touchpad, should enlarge.
 * @param {WheelEvent} event
 */
export function wheelZoom(event) {
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
  return Math.exp(-clamp(pixels, -200, 200) / 400);
}
