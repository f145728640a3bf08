// What both pages do with the document. Names from the data enter it only as text.

export const byId = (id) => document.getElementById(id);

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const plural = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setTexts(texts) {
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
}

export function showAlert(message) {
  Object.assign(byId('alert'), { textContent: message, hidden: !message });
}

/** Keep one child for each key, so that pictures and half-typed names survive an update. */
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

/** Run an action for the button whose id is its name, and for each key that `keys` gives it. */
export function bindActions(actions, keys) {
  const all = { ...actions, help: () => byId('keys').showModal(), alert: () => showAlert('') };
  for (const [name, action] of Object.entries(all)) {
    byId(name)?.addEventListener('click', () => action());
  }
  // A clicked button would keep the focus, and take Enter and Space for itself.
  addEventListener('mousedown', (event) => {
    if (!event.target.closest('button')) return;
    event.preventDefault();
    document.activeElement.blur();
  });
  addEventListener('keydown', (event) => {
    const pressesButton = event.target.matches('button') && ['Enter', ' '].includes(event.key);
    if (pressesButton || event.altKey || event.target.matches('[type=text]') || byId('keys').open) return;
    const action = all[{ ...keys, '?': 'help' }[keyName(event)]];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

function keyName(event) {
  const isLetter = /^[a-z]$/i.test(event.key);
  const control = event.ctrlKey || event.metaKey ? 'Ctrl+' : '';
  const shift = event.shiftKey && (isLetter || event.key.length > 1) ? 'Shift+' : '';
  return control + shift + (isLetter ? event.key.toUpperCase() : event.key);
}

/** How much a turn of the wheel, or a pinch on a touchpad, should enlarge. */
export function wheelZoom(event) {
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
  return Math.exp(-clamp(pixels, -200, 200) / 400);
}
