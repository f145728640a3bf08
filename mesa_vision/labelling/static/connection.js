// The link to the server, and the one rule for saving: an edit stays in the browser's storage,
// and is sent again and again, until the server says that it has written it.

import { byId, plural, setTexts } from './page.js';

const POLL_MS = 400;
const SLOW_MS = 2000;
const TIMEOUT_MS = 10000;
const NO_ANSWER = 'the server does not answer. If it has stopped, run the same command again';

/** Keys in the browser's storage start with this, so each belongs to one set of data. */
const PREFIX = `${document.body.dataset.key} `;
const EDIT_PREFIX = `${PREFIX}edit `;

/** Fetch from the server. A failure throws an Error whose message is meant for the user. */
export async function ask(path, options = {}) {
  const response = await fetch(path, options).catch(() => null);
  if (!response) throw new Error(NO_ANSWER);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function post(path, body, options = {}) {
  const response = await ask(path, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...options,
  });
  return response.json().catch(() => Promise.reject(new Error(NO_ANSWER)));
}

/** Use the browser's storage, which may be full or forbidden. Return undefined if it fails. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** What the page has kept about this data, such as the user's order of the classes. */
export const recall = (name) => withStorage((storage) => JSON.parse(storage.getItem(PREFIX + name)));

export const remember = (name, value) =>
  withStorage((storage) =>
    (value === null ? storage.removeItem(PREFIX + name) : storage.setItem(PREFIX + name, JSON.stringify(value))));

/** The edits that are not saved yet. All tabs on the same data share them. */
class Outbox {
  /** @type {Map<string, any>} */
  #edits = new Map();
  /** The keys of the edits that did not fit into the storage, and that a reload would lose. */
  #fragile = new Set();
  #lastTime = 0;

  constructor() {
    const stored = withStorage((storage) => Object.entries(storage)) ?? [];
    for (const [key, text] of stored) this.#follow(key, text);
    addEventListener('storage', ({ key, newValue }) => this.#follow(key, newValue));
  }

  #follow(key, text) {
    if (!key?.startsWith(EDIT_PREFIX)) return;
    if (text) this.#edits.set(key, JSON.parse(text));
    else this.#edits.delete(key);
    this.#lastTime = Math.max(this.#lastTime, Number.parseInt(key.slice(EDIT_PREFIX.length), 10));
  }

  /** Pairs of a key and an edit, oldest first. */
  get entries() {
    return [...this.#edits].sort(([one], [other]) => (one < other ? -1 : 1));
  }

  get survivesReload() {
    return !this.#fragile.size;
  }

  add(edit) {
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    const key = `${EDIT_PREFIX}${String(this.#lastTime).padStart(15, '0')} ${crypto.randomUUID()}`;
    this.#edits.set(key, edit);
    this.#fragile.add(key);
    withStorage((storage) => {
      storage.setItem(key, JSON.stringify(edit));
      this.#fragile.delete(key);
    });
  }

  remove(keys) {
    for (const key of keys) {
      this.#edits.delete(key);
      this.#fragile.delete(key);
      withStorage((storage) => storage.removeItem(key));
    }
  }
}

/**
 * @typedef {object} Page
 * @property {() => object} query What the page wants the server's state for.
 * @property {(data: any) => void} onData Takes what is fixed in a run of the server, once a run.
 * @property {(state: any) => void} onState Takes each new state of the server.
 * @property {() => void} render Shows that state, with the unsaved edits on top of it.
 */

export class Connection {
  /** Why the server cannot be reached, or ''. */
  failure = '';
  #refusal = '';
  #outbox = new Outbox();
  #known = { run: '', digest: '' };
  /** @type {Promise<void> | null} */
  #running = null;
  #again = false;
  #page;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
    setInterval(() => {
      if (!this.#running && (!document.hidden || this.edits.length)) this.sync();
    }, POLL_MS);
    // A request that starts as late as `pagehide` is often lost on a busy machine.
    addEventListener('beforeunload', (event) => {
      if (!this.edits.length) return;
      post('sync', this.#request(), { keepalive: true }).catch(console.warn);
      event.preventDefault();
    });
    byId('discard').onclick = () => this.#discard();
  }

  /** The edits that are not saved yet, oldest first. */
  get edits() {
    return this.#outbox.entries.map(([, edit]) => edit);
  }

  /** Those edits, if they are held up and not merely on their way. */
  get stuckEdits() {
    return this.failure || this.#refusal ? this.edits : [];
  }

  send(edit) {
    this.#outbox.add(edit);
    this.#show();
    this.sync();
  }

  /** Send the unsaved edits, and fetch the state. The promise never rejects. */
  sync() {
    this.#again = true;
    this.#running ??= this.#exchangeAll().finally(() => (this.#running = null));
    return this.#running;
  }

  async #exchangeAll() {
    while (this.#again) {
      this.#again = false;
      await this.#exchange();
    }
  }

  async #exchange() {
    const request = this.#request();
    const slow = setTimeout(() => this.#fail(NO_ANSWER), SLOW_MS);
    const answer = await post('sync', request).catch((error) => this.#fail(error.message));
    clearTimeout(slow);
    if (!answer) return;
    const { saved, refusal, run, data, digest, state } = answer;
    const changed = saved.length || data || state || this.failure || refusal !== this.#refusal;
    this.failure = '';
    this.#refusal = refusal;
    this.#known = { run, digest };
    this.#outbox.remove(saved);
    if (data) this.#page.onData(data);
    if (state) this.#page.onState(state);
    if (changed) this.#show();
  }

  #request() {
    const edits = Object.fromEntries(this.#outbox.entries);
    return { edits, query: this.#page.query(), ...this.#known };
  }

  #fail(cause) {
    if (cause === this.failure) return;
    this.failure = cause;
    this.#show();
  }

  #discard() {
    const keys = this.#outbox.entries.map(([key]) => key);
    if (!confirm(`Throw away ${plural(keys.length, 'unsaved edit')} for good?`)) return;
    this.#outbox.remove(keys);
    location.reload();
  }

  #show() {
    const waiting = this.edits.length;
    const stuck = this.stuckEdits.length;
    const cause = this.failure || this.#refusal;
    const kept = this.#outbox.survivesReload
      ? 'This browser keeps your work, and keeps trying to save it.'
      : 'Keep this tab open: the browser has no room to store your work.';
    setTexts({
      saved: stuck ? `${plural(stuck, 'edit')} not saved yet` : waiting ? 'Saving…' : 'All changes saved',
      cause: stuck ? `Not saved: ${cause}. ${kept}` : `No connection: ${cause}.`,
    });
    byId('saved').className = stuck ? 'bad' : 'quiet';
    byId('trouble').hidden = !stuck && !this.failure;
    byId('discard').hidden = !stuck || Boolean(this.failure);
    this.#page.render();
  }
}
