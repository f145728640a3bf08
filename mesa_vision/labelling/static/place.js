// The page of `place label`. It shows the server's visits with the unsaved edits on top of them.

import { Connection, recall, remember } from './connection.js';
import {
  DOUBLE_PRESS_MS, bindActions, byId, clamp, folded, inputById, showNotice, showTitle, tidied,
} from './page.js';
import { showPanel, showViews } from './place_panel.js';
import { Timeline } from './place_timeline.js';
import { Frames, changed, joined, visitAt, withCuts } from './place_visits.js';

/** @typedef {import('./place_visits.js').Visit} Visit */
/** @typedef {import('./place_visits.js').Edit} Edit */
/**
 * @typedef {object} State
 * @property {Visit[]} visits What the file says.
 * @property {number[] | null} cuts Where the view changes, once the scan has ended.
 * @property {number} scanned
 * @property {Record<string, string>} suggestions The model's name for each 'START END'.
 * @property {string} problem
 */

const ZOOM_STEP = 2;

/** The one text field. It always holds the name of the visit at the playhead. */
const field = inputById('name');
/** @type {Record<'done' | 'undone', { edit: Edit, inverse: Edit }[]>} */
const steps = { done: [], undone: [] };
let data;
let frames = new Frames([]);
/** @type {State} */
let state;
/** The visits as the file will have them, and as the page shows them. */
let [toSave, visits] = /** @type {Visit[][]} */ ([[], []]);
let playhead = 0;
/** @type {Visit[] | null} The visits from before the name that is being typed. */
let beforeTyping = null;
let wentOnAt = -Infinity;

const timeline = new Timeline({ seek, cut, move, rename });
const connection = new Connection({ query, onData, onState: (news) => (state = news), render });

const endOf = (visit) => visits[visits.indexOf(visit) + 1]?.start ?? frames.names.length;
const suggestionFor = (visit) => (visit.category ? '' : state.suggestions[`${visit.start} ${endOf(visit)}`] ?? '');
const isBlank = (some) => some.length === 1 && !some[0].category;

function query() {
  const unnamed = data?.taught.length ? visits.filter(({ category }) => !category) : [];
  return { spans: unnamed.map((visit) => [visit.start, endOf(visit)]) };
}

function onData(news) {
  const shown = frames.names[playhead];
  data = news;
  frames = new Frames(data.names);
  playhead = frames.indices.get(shown) ?? 0;
  timeline.setFrames(data.names.length, data.pictures);
  showTitle(data, 'label places');
}

function render() {
  if (!state) return;
  toSave = connection.edits.reduce((some, each) => frames.applied(some, each), state.visits);
  // A blank walk shows the proposed cuts. They reach the file with the first edit.
  visits = isBlank(toSave) && !steps.done.length ? withCuts(toSave, state.cuts ?? []) : toSave;
  if (state.cuts && recall('awaits cuts')) return addLateCuts();

  const stuck = connection.stuckEdits.map((each) => frames.stretch(each) ?? [0, 0]);
  const current = visitAt(visits, playhead);
  const shown = visits.map((visit) => ({
    ...visit,
    end: endOf(visit),
    suggestion: suggestionFor(visit),
    typing: Boolean(beforeTyping) && visit === current,
    unsaved: stuck.some(([first, end]) => visit.start >= first && visit.start < end),
  }));
  timeline.show(shown, playhead);
  showViews(data, timeline.visits, playhead);
  showPanel(data, state, shown, playhead, steps, rename);
  if (!beforeTyping && field.value !== current.category) field.value = current.category;
}

// Editing

/** Save the visits, as one step to undo. A name that is `continued` extends the last step. */
function edit(after, continued = false) {
  const before = continued && beforeTyping ? beforeTyping : visits;
  const change = frames.difference(toSave, after);
  if (!frames.difference(visits, after)) return;
  if (continued && frames.difference(before, visits)) steps.done.pop();
  const [forwards, inverse] = [frames.difference(before, after), frames.difference(after, before)];
  if (forwards && inverse) steps.done.push({ edit: forwards, inverse });
  steps.undone.length = 0;
  if (!state.cuts && (isBlank(toSave) || recall('awaits cuts'))) {
    remember('awaits cuts', frames.names[playhead]);
  }
  showNotice('');
  if (change) connection.send(change);
  else render();
}

function revert(from, to) {
  beforeTyping = null;
  const step = from.pop();
  if (!step) return;
  const after = frames.applied(visits, step.inverse);
  if (frames.difference(visits, frames.applied(visits, step.edit))) {
    showNotice('That step cannot be undone, because its visits have since been changed elsewhere.');
    return render();
  }
  to.push({ edit: step.inverse, inverse: step.edit });
  const change = frames.difference(toSave, after);
  if (change) connection.send(change);
  const [first, end] = frames.stretch(step.inverse) ?? [playhead, playhead];
  seek(playhead >= first && playhead < end ? playhead : first);
}

const withProposedCuts = (some) =>
  withCuts(some, (state.cuts ?? []).filter((frame) => !visitAt(some, frame).category));

/**
 * Add the scan's cuts to a walk that was edited before they came. If it is still one visit, its
 * name was meant for the room on show, and so stays only around that frame.
 */
function addLateCuts() {
  const namedAt = frames.indices.get(recall('awaits cuts')) ?? playhead;
  remember('awaits cuts', null);
  const early = visits.length === 1 ? visits[0].category : '';
  const all = withProposedCuts(early ? changed(visits, 0, { category: '' }) : visits);
  edit(early ? changed(all, namedAt, { category: early }) : all);
  if (early && all.length > 1) showNotice(`The cuts have come. “${early}” now names only the visit that was on show.`);
  if (beforeTyping) beforeTyping = visits;
  render();
}

function cut(frame) {
  edit(withCuts(visits, [frame]));
}

function move(from, to) {
  edit(changed(visits, from, { start: to }));
  seek(to);
}

function nudge(step) {
  const visit = visitAt(visits, playhead);
  const earliest = visitAt(visits, visit.start - 1).start + 1;
  if (visit.start) move(visit.start, clamp(visit.start + step, earliest, endOf(visit) - 1));
}

function acceptAll() {
  edit(visits.map((visit) => ({ ...visit, category: visit.category || suggestionFor(visit) })));
}

function seek(frame) {
  playhead = clamp(frame, 0, frames.names.length - 1);
  beforeTyping = null;
  render();
  byId('visits').querySelector('[aria-current=true]')?.scrollIntoView({ block: 'nearest' });
}

// Typing names

/** Go to the visit that holds a frame, and select its name. */
function rename(frame) {
  const visit = visitAt(visits, frame);
  seek(visit === visitAt(visits, playhead) ? playhead : visit.start);
  field.focus();
  field.select();
}

/** Every key is an edit, so that a name is never lost for want of Enter. */
function saveName() {
  beforeTyping ??= visits;
  edit(changed(visits, playhead, { category: tidied(field.value) }), true);
}

function nameAndGoOn() {
  const visit = visitAt(visits, playhead);
  if (!field.value && suggestionFor(visit)) {
    if (performance.now() - wentOnAt < DOUBLE_PRESS_MS) return;
    field.value = suggestionFor(visit);
    saveName();
  }
  const end = endOf(visitAt(visits, playhead));
  wentOnAt = performance.now();
  if (end < frames.names.length) rename(end);
  else seek(playhead);
}

field.oninput = saveName;
field.onblur = () => {
  beforeTyping = null;
  render();
};
field.onkeydown = (event) => {
  if (event.key === 'Enter' && !event.isComposing && !event.repeat) nameAndGoOn();
  if (event.key === 'Escape' && beforeTyping) edit(beforeTyping, true);
};

// Keys

const LETTER_COMMANDS = {
  c: () => cut(playhead),
  p: () => edit(withProposedCuts(visits)),
  a: acceptAll,
};
let held = { letter: '', timer: 0 };

function runHeldLetter() {
  const { letter, timer } = held;
  clearTimeout(timer);
  held = { letter: '', timer: 0 };
  LETTER_COMMANDS[folded(letter)]?.();
}

/**
 * A word that is typed outside the field becomes the visit's name. So a letter that is a command
 * is held for a moment, and runs only if no other letter follows.
 * @param {KeyboardEvent} event
 */
function typeAnywhere(event) {
  const { key, target, ctrlKey, metaKey, altKey, shiftKey } = event;
  if (!state || target === field || key === 'Shift' || byId('keys').hasAttribute('open')) return;
  const isLetter = /^[\p{L}1-9]$/u.test(key) && !ctrlKey && !metaKey && !altKey;
  if (!isLetter) return runHeldLetter();
  event.preventDefault();
  if (event.repeat) return;
  if (!held.letter && !shiftKey && folded(key) in LETTER_COMMANDS) {
    held = { letter: key, timer: setTimeout(runHeldLetter, DOUBLE_PRESS_MS) };
    return;
  }
  const typed = held.letter + key;
  clearTimeout(held.timer);
  held = { letter: '', timer: 0 };
  rename(playhead);
  field.value = typed;
  saveName();
}

addEventListener('keydown', typeAnywhere, { capture: true });
addEventListener('pointerdown', runHeldLetter, { capture: true });

const ACTIONS = {
  cut: LETTER_COMMANDS.c,
  propose: LETTER_COMMANDS.p,
  accept: LETTER_COMMANDS.a,
  join: (event) => event?.repeat || edit(joined(visits, playhead)),
  undo: () => revert(steps.done, steps.undone),
  redo: () => revert(steps.undone, steps.done),
  rename: () => {
    wentOnAt = -Infinity;
    rename(playhead);
  },
  back: () => seek(playhead - 1),
  forward: () => seek(playhead + 1),
  farBack: () => seek(playhead - timeline.pageStep),
  farForward: () => seek(playhead + timeline.pageStep),
  cutBefore: () => seek(visitAt(visits, playhead - 1).start),
  cutAfter: () => seek(endOf(visitAt(visits, playhead))),
  nudgeBack: () => nudge(-1),
  nudgeForward: () => nudge(1),
  zoomIn: () => timeline.zoom(ZOOM_STEP),
  zoomOut: () => timeline.zoom(1 / ZOOM_STEP),
  fit: () => timeline.zoom(1 / frames.names.length),
};

bindActions(
  Object.fromEntries(Object.entries(ACTIONS).map(([name, action]) => [name, (event) => state && action(event)])),
  {
    Delete: 'join', Enter: 'rename', Backspace: 'rename',
    ArrowLeft: 'back', ArrowRight: 'forward', ArrowUp: 'cutBefore', ArrowDown: 'cutAfter',
    PageUp: 'farBack', PageDown: 'farForward',
    'Shift+ArrowLeft': 'nudgeBack', 'Shift+ArrowRight': 'nudgeForward',
    '+': 'zoomIn', '=': 'zoomIn', '-': 'zoomOut', 0: 'fit',
  },
  { 'Ctrl+Z': 'undo', 'Ctrl+Shift+Z': 'redo', 'Ctrl+Y': 'redo' },
);

connection.sync();
