// The link to the server: changes go out in order, and its state comes back when it is new.

import { byId, showAlert } from './page.js';

const POLL_MS = 400;

/** A server that answers with an error, as opposed to one that cannot be reached. */
export class Refusal extends Error {}

export async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

export const askJson = async (path) => (await ask(path)).json();

export class Connection {
  #tab = crypto.randomUUID();
  #unsaved = [];
  #changes = 0;
  #revision = '';
  #asked = '';
  #running = null;

  /** `query()` gives the parameters of /state, and `onState` gets each new answer. */
  constructor(data, query, onState) {
    Object.assign(this, { data, query, onState });
    setInterval(() => (!document.hidden || this.#unsaved.length) && this.sync(), POLL_MS);
    // A request that starts as late as `pagehide` is often lost on a busy machine.
    addEventListener('beforeunload', (event) => {
      if (!this.#unsaved.length) return;
      this.#post({ keepalive: true }).catch(console.warn);
      event.preventDefault();
    });
  }

  send(change) {
    this.#unsaved.push({ ...change, number: ++this.#changes });
    this.#report('Saving…');
    return this.sync();
  }

  /** Save what is waiting, then fetch the state. With `anew`, even if it has not changed. */
  sync(anew = false) {
    if (anew) this.#asked = '';
    this.#running ??= this.#exchange().finally(() => (this.#running = null));
    return this.#running;
  }

  async #exchange() {
    try {
      do {
        while (this.#unsaved.length) await this.#save();
        this.#report('All changes saved');
        await this.#fetchState();
      } while (this.#unsaved.length || this.#asked !== this.#parameters());
    } catch (error) {
      const waiting = this.#unsaved.length ? 'Changes are not saved yet' : 'All changes saved';
      const cause = error instanceof Refusal ? error.message : 'the server does not answer';
      this.#report(`${waiting}: ${cause}`, 'bad');
      if (!(error instanceof Refusal)) console.warn(error);
    }
  }

  async #save() {
    const sent = this.#unsaved.length;
    const { refused } = await (await this.#post()).json();
    this.#unsaved.splice(0, sent);
    this.#asked = '';
    if (refused.length) showAlert(`Not saved: ${refused[0]}`);
  }

  async #fetchState() {
    const parameters = this.#parameters();
    const since = parameters === this.#asked ? this.#revision : '';
    this.#asked = parameters;
    const response = await ask(`/state?${parameters}&${new URLSearchParams({ since })}`);
    if (response.status === 204) return;
    const state = await response.json();
    // An answer from before the latest edit would take that edit off the screen.
    if (this.#unsaved.length || parameters !== this.#parameters()) {
      this.#asked = '';
    } else {
      this.#revision = state.revision;
      this.onState(state);
    }
  }

  #parameters() {
    return String(new URLSearchParams({ ...this.query(), tab: this.#tab, key: this.data.key }));
  }

  #post(options) {
    const body = JSON.stringify({ tab: this.#tab, changes: this.#unsaved });
    const headers = { 'Content-Type': 'application/json' };
    return ask(`/changes?key=${this.data.key}`, { method: 'POST', headers, body, ...options });
  }

  #report(textContent, className = 'quiet') {
    Object.assign(byId('saved'), { textContent, className });
  }
}
