// The page of `count label`. An edit shows at once, and the server's answer then replaces it.

import { Connection, ask, askJson } from './connection.js';
import { showFrame, showModel, showStrip } from './count_panel.js';
import { Pointer, partBetween } from './count_pointer.js';
import { View, inside, loadPicture } from './count_view.js';
import { bindActions, byId, clamp, setTexts, showAlert } from './page.js';

const PAN_STEP = 80;
const ZOOM_STEP = 1.5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const data = await askJson('/data');
const shown = { showDots: true, showDensity: true };
const steps = { done: [], undone: [] };
const edited = new Set();  // Frames on which proposals no longer appear by themselves.
const skipped = new Set();
let index = 0;
let state = null;
let frame = null;  // Null until the frame's dots have arrived.
let loading = new AbortController();
let pictureShown = false;
let leaving = false;
let densityAddress = '';
let lastDot = null;

const ready = () => frame !== null && pictureShown && !leaving;
const isBlank = () => !frame.dots.length && !frame.finished && !edited.has(index);
const proposals = () => (isBlank() ? state.estimate?.proposals ?? [] : []);

export const view = new View(byId('canvas'), scene);
const pointer = new Pointer(view, { ready, toggleDot, moveDot, setPart });
const connection = new Connection(data, () => ({ frame: index }), receive);

function scene() {
  if (!frame || !pictureShown) return { dots: [], part: [], showDots: false, showDensity: false };
  const proposed = proposals().length > 0;
  const colour = proposed || frame.suggestedBy ? '#ffc247' : '#45e0a8';
  const dots = proposed ? proposals() : frame.dots;
  return { ...shown, dots, part: frame.part, colour, hollow: proposed };
}

function render() {
  byId('canvas').classList.toggle('loading', !ready());
  byId('undo').disabled = !steps.done.length;
  byId('redo').disabled = !steps.undone.length;
  byId('toggleDots').ariaPressed = shown.showDots;
  byId('toggleDensity').ariaPressed = shown.showDensity;
  byId('rectangle').ariaPressed = pointer.drawsPart;
  view.redraw();
  if (!frame) return;
  const { dots, hollow } = scene();
  showFrame(frame, { dots, proposed: hollow, drawsPart: pointer.drawsPart });
  byId('propose').disabled = !state.estimate?.proposals.length;
}

function receive(news) {
  // Proposals must not change between a press and its release.
  if (pointer.pressed && frame) {
    addEventListener('pointerup', () => connection.sync(true), { once: true });
    return;
  }
  state = news;
  frame = news.frame;
  showModel(state, data.modelFile);
  showStrip(state.started, index, data.pictures, goTo);
  const done = state.started.filter((each) => each.state === 'done').length;
  setTexts({ position: `Frame ${index + 1} of ${data.length}`, progress: `${done} done` });
  render();
  loadDensity();
}

async function loadDensity() {
  const { estimate } = state;
  const address = estimate?.total == null ? '' : `/density/${index}?fits=${estimate.fits}`;
  if (address === densityAddress) return;
  densityAddress = address;
  const picture = address && (await loadPicture(address).catch(console.warn));
  if (address !== densityAddress) return;
  view.density = picture?.bitmap;
  view.redraw();
}

// Moving between frames

async function goTo(wanted) {
  index = clamp(wanted, 0, data.length - 1);
  frame = lastDot = view.density = null;
  pictureShown = pointer.drawsPart = false;
  densityAddress = '';
  byId('scrubber').value = index;
  history.replaceState(null, '', `#${index + 1}`);
  showAlert('');
  pointer.cancel();
  render();
  connection.sync(true);

  loading.abort();
  const { signal } = (loading = new AbortController());
  const load = (kind) => loadPicture(`${data.pictures}${kind}/${index}`, signal);
  const picture = await load('preview').catch((error) => {
    if (!signal.aborted) showAlert(error.message);
  });
  if (signal.aborted) return;
  view.setPicture(picture, () => load('full'));
  pictureShown = Boolean(picture);
  render();
}

async function goToNext() {
  if (leaving) return;
  leaving = true;
  skipped.add(index);
  const pick = async (skip) =>
    (await askJson(`/next?${new URLSearchParams(skip.slice(-200).map((k) => ['skip', k]))}`)).frame;
  try {
    await connection.sync();
    let next = await pick([...skipped]);
    if (next === null) {
      skipped.clear();
      next = await pick([index]);
    }
    if (next !== null) goTo(next);
  } finally {
    leaving = false;
    render();
  }
}

// Editing

/** Make a change to the frame on show, with the change that would undo it. */
function edit(change) {
  const inverse = { add: change.remove, remove: change.add };
  for (const key of ['finished', 'part', 'suggestedBy']) if (key in change) inverse[key] = frame[key];
  steps.done.push({ index, change, inverse });
  steps.undone.length = 0;
  if (change.add || change.remove) edited.add(index);
  apply(change);
}

function apply(change) {
  const { add = [], remove = [], ifBlank, ...notes } = change;
  if (frame) {
    const gone = new Set(remove.map(String));
    const dots = gone.size ? frame.dots.filter((dot) => !gone.has(String(dot))) : frame.dots;
    frame = { ...frame, ...notes, dots: [...dots, ...add] };
  }
  connection.send({ ...change, frame: index });
  render();
}

function revert(from, to) {
  const step = from.pop();
  if (!step) return;
  to.push({ index: step.index, change: step.inverse, inverse: step.change });
  if (step.index !== index) goTo(step.index);
  apply(step.inverse);
}

/** The first edit makes the proposals on show the frame's dots. */
function adoptProposals() {
  if (proposals().length) edit({ add: proposals(), ifBlank: true });
}

function toggleDot(spot) {
  const dot = view.dotAt(spot);
  if (!dot && !view.covers(spot)) return;
  shown.showDots = true;
  adoptProposals();
  lastDot = dot ? null : view.pointAt(spot);
  edit(dot ? { remove: [dot] } : { add: [lastDot] });
}

function moveDot(dot, point) {
  adoptProposals();
  lastDot = point;
  edit({ remove: [dot], add: [point] });
}

function nudge(direction) {
  const dot = lastDot ?? view.dotAt(pointer.spot);
  if (!dot) return;
  moveDot(dot, view.pointAt(view.spotOf(dot).map((value, axis) => value + 2 * direction[axis])));
}

/** Another rectangle may hold objects without dots, so the frame has to be finished again. */
function setPart(part) {
  pointer.drawsPart = false;
  edit({ part, finished: false });
}

function finish(change = {}) {
  edit({ ...change, finished: true, suggestedBy: '' });
  goToNext();
}

function toggle(owner, key) {
  owner[key] = !owner[key];
  render();
}

const arrow = (event) => ARROWS[event.key];
const whenReady = (action) => (event) => ready() && action(event);
// A key that is held down must not finish frames that nobody has looked at.
const once = (action) => whenReady((event) => !event?.repeat && action());

bindActions({
  finish: once(() => {
    adoptProposals();
    finish();
  }),
  empty: once(() => finish({ remove: frame.dots.filter((dot) => inside(dot, frame.part)) })),
  clear: once(() => edit({ remove: frame.dots, finished: false, suggestedBy: '' })),
  propose: once(() => state.estimate?.proposals.length && edit({ add: state.estimate.proposals.splice(0) })),
  dot: once(() => toggleDot(pointer.spot)),
  nudge: whenReady((event) => nudge(arrow(event))),
  rectangle: () => toggle(pointer, 'drawsPart'),
  visiblePart: once(() => setPart(partBetween(view, [0, 0], view.extent))),
  whole: once(() => frame.part.length && setPart([])),
  cancel: () => pointer.drawsPart && toggle(pointer, 'drawsPart'),
  undo: () => revert(steps.done, steps.undone),
  redo: () => revert(steps.undone, steps.done),
  skip: goToNext,
  previous: () => goTo(index - 1),
  following: () => goTo(index + 1),
  pan: (event) => view.pan(arrow(event).map((value) => -value * PAN_STEP)),
  zoomIn: (event) => view.zoom(ZOOM_STEP, event && pointer.spot),
  zoomOut: (event) => view.zoom(1 / ZOOM_STEP, event && pointer.spot),
  fit: () => view.fit(),
  toggleDots: () => toggle(shown, 'showDots'),
  toggleDensity: () => toggle(shown, 'showDensity'),
  save: async () => {
    await connection.sync();
    await ask(`/model?key=${data.key}`, { method: 'POST' }).catch((error) => showAlert(error.message));
    connection.sync();
  },
}, {
  Enter: 'finish', E: 'empty', C: 'clear', P: 'propose', ' ': 'dot',
  R: 'rectangle', 'Shift+R': 'visiblePart', W: 'whole', Escape: 'cancel',
  'Ctrl+Z': 'undo', 'Ctrl+Shift+Z': 'redo', 'Ctrl+Y': 'redo', 'Ctrl+S': 'save',
  N: 'skip', ',': 'previous', '.': 'following', PageUp: 'previous', PageDown: 'following',
  '+': 'zoomIn', '=': 'zoomIn', '-': 'zoomOut', 0: 'fit', H: 'toggleDots', D: 'toggleDensity',
  ...Object.fromEntries(Object.keys(ARROWS).flatMap((key) => [[key, 'pan'], [`Shift+${key}`, 'nudge']])),
});

document.title = `${data.title}: label counts`;
setTexts({ title: data.title });
byId('saved').title = data.folder;
byId('scrubber').max = data.length - 1;
byId('scrubber').addEventListener('input', (event) => goTo(event.target.valueAsNumber));
const bookmarked = Number.parseInt(location.hash.slice(1), 10);
goTo(bookmarked ? bookmarked - 1 : (await askJson('/next')).frame ?? 0);
