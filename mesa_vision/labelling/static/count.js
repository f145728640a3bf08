// The page of `count label`. It shows the server's frame with the unsaved edits on top of it.
// Everything that the user does concerns one class, the current one.

import { Connection, post, recall, remember } from './connection.js';
import {
  applied, colourOf, difference, inside, isDone, keyOf, marked, ofClass, withoutDotted,
} from './count_frame.js';
import { showPanel } from './count_panel.js';
import { Pointer } from './count_pointer.js';
import { View, loadPicture } from './count_view.js';
import {
  DOUBLE_PRESS_MS, bindActions, byId, clamp, dropFocus, folded, inputById, showNotice, showTitle, tidied,
} from './page.js';

/** @typedef {import('./count_frame.js').Dot} Dot */
/** @typedef {import('./count_frame.js').Frame} Frame */
/** @typedef {import('./count_frame.js').Change} Change */
/** @typedef {{ model: number, note: string, classes: string[], rings: Dot[] }} Proposal */

const ZOOM_STEP = 1.5;
const RETRY_MS = 2000;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const shown = { showDots: true, showDensity: false };
/** @type {Record<'done' | 'undone', { name: string, label: string, change: Change, inverse: Change }[]>} */
const steps = { done: [], undone: [] };
/** @type {Map<string, Set<string>>} For each frame, the dots that a model placed, by `keyOf`. */
const adopted = new Map();
/** The classes that the user has added, which are listed even while they have no dots. */
const addedClasses = new Set(recall('added classes'));
const skipped = new Set();
let data;
let state;
/** @type {string[]} In the order of their number keys. */
let classes = [];
let label = '';
/** The name of the frame on show. */
let name = '';
/** @type {Frame | null} Null until its dots have arrived. */
let frame = null;
/** @type {Proposal | null} */
let proposal = null;
let picture = { loading: new AbortController(), ready: false, problem: '' };
let densityAddress = '';
let leaving = false;
let wantsOpenClass = true;
/** When the page last put something new before the user, which a stray key must not accept. */
const lastChange = { frame: -Infinity, rings: -Infinity };
/** @type {import('./count_view.js').Scene} */
let scene = { layers: [], targets: [], unsaved: [], part: [], ...shown };

const view = new View(/** @type {HTMLCanvasElement} */ (byId('canvas')), () => scene);
const pointer = new Pointer(view, { ready, toggleDot, moveDot, setPart, render });
const connection = new Connection({ query: () => ({ frame: name, classes }), onData, onState, render });

function ready() {
  return frame !== null && picture.ready && !leaving;
}

function onData(news) {
  data = news;
  showTitle(data, 'label counts');
  inputById('scrubber').max = String(data.names.length - 1);
  if (data.names.includes(name)) loadFrame();
}

function onState(news) {
  state = news;
  setClasses(recall('classes') ?? classes);
  if (data.names.includes(name)) return;
  const bookmarked = new URLSearchParams(location.hash.slice(1)).get('frame');
  if (data.names.includes(bookmarked)) goTo(bookmarked, true);
  else goToNext();
}

// Classes

/** List the user's classes and the folder's, keeping the order of `wanted`. There is always one. */
function setClasses(wanted) {
  const waiting = connection.edits.flatMap(({ add = [], finished = {} }) =>
    [...add.map((dot) => dot[2]), ...Object.keys(finished)]);
  const used = new Set([...state.classes, ...waiting]);
  const spelling = (each) => [...used].find((other) => folded(other) === folded(each)) ?? each;
  classes = [...new Set([...wanted.map(spelling), ...used])].filter((each) =>
    !data.hiddenClasses.includes(each) && (used.has(each) || addedClasses.has(each)));
  if (!classes.length) classes = [data.unnamed];
  if (!classes.includes(label)) [label] = classes;
  remember('classes', classes);
}

function addClass(typed) {
  const isIt = (other) => folded(other) === folded(typed);
  if (data.hiddenClasses.some(isIt)) {
    return showNotice(`The folder has “${typed}” already. To see it, run the command again with another --label.`);
  }
  const added = classes.find(isIt) ?? typed;
  remember('added classes', [...addedClasses.add(added)]);
  setClasses([...classes, added]);
  chooseClass(added);
}

function removeClass(unwanted) {
  addedClasses.delete(unwanted);
  remember('added classes', [...addedClasses]);
  setClasses(classes);
  render();
}

function chooseClass(wanted) {
  if (classes.includes(wanted)) label = wanted;
  showNotice('');
  render();
}

/** The classes that are still to be done in this frame, from the current one on. */
function openClasses() {
  const position = classes.indexOf(label);
  const inTurn = [...classes.slice(position), ...classes.slice(0, position)];
  return inTurn.filter((each) => frame && !isDone(frame, each));
}

// Showing

/** The model's points for a class, until the user has touched that class in this frame. */
function ringsOf(each) {
  if (!frame || !proposal || frame.finished.includes(each)) return [];
  const cleared = steps.done.some((step) => step.name === name && ofClass(step.change.remove ?? [], each).length);
  const touched = cleared || ofClass(frame.dots, each, frame.part).length;
  return touched ? [] : ofClass(proposal.rings, each, frame.part);
}

/** Whether a dot is still where a model put it, and nobody has accepted it. */
function isModels(dot) {
  if (!frame) return false;
  return frame.finished.includes(dot[2]) ? Boolean(frame.suggestedBy) : adoptedHere().has(keyOf(dot));
}

function adoptedHere() {
  const keys = adopted.get(name) ?? new Set(recall(`rings ${name}`));
  adopted.set(name, keys);
  return keys;
}

function render() {
  if (!state) return;
  const arrived = state.frame?.name === name ? state.frame : null;
  const ownEdits = (edits) => edits.filter((each) => each.frame === name);
  frame = arrived && ownEdits(connection.edits).reduce(applied, arrived);
  // The rings must not change between a press and its release.
  if (!pointer.pressed) {
    if (proposal && arrived?.proposal?.model !== proposal.model) lastChange.rings = performance.now();
    proposal = arrived?.proposal ?? null;
  }
  if (frame && wantsOpenClass) {
    label = classes.find((each) => openClasses().includes(each)) ?? label;
    wantsOpenClass = false;
  }
  const layers = classes.map((each, position) => {
    const dots = frame && picture.ready ? ofClass(frame.dots, each) : [];
    return {
      label: each,
      colour: colourOf(position),
      current: each === label,
      dots: dots.filter((dot) => !isModels(dot)),
      rings: picture.ready ? [...dots.filter(isModels), ...ringsOf(each)] : [],
    };
  });
  const { dots, rings } = layers[classes.indexOf(label)];
  const stuck = connection.stuckEdits;
  const present = new Set(stuck.length ? frame?.dots.map(keyOf) : []);
  const unsaved = ownEdits(stuck).flatMap(({ add = [] }) => add).filter((dot) => present.has(keyOf(dot)));
  scene = { layers, targets: [...dots, ...rings], unsaved, part: frame?.part ?? [], ...shown };
  view.redraw();
  showPanel({
    data, state, name, frame, proposal, scene, steps, stuck,
    ready: ready(),
    online: !connection.failure,
    pictureProblem: picture.problem,
    drawsPart: pointer.drawsPart,
    on: { goTo, chooseClass, removeClass },
  });
  loadDensity();
}

async function loadDensity() {
  const wanted = shown.showDensity && proposal?.classes.includes(label);
  const query = new URLSearchParams({ class: label, model: String(proposal?.model) });
  const address = wanted ? `density/${data.names.indexOf(name)}?${query}` : '';
  if (address === densityAddress) return;
  densityAddress = address;
  const loaded = address ? await loadPicture(address).catch(() => null) : null;
  if (address !== densityAddress) return;
  view.density = loaded?.bitmap ?? null;
  view.redraw();
}

// Moving between frames

function goTo(wanted, toOpenClass = false) {
  if (wanted === name) return;
  name = wanted;
  wantsOpenClass = toOpenClass;
  proposal = null;
  picture.ready = false;
  history.replaceState(null, '', `#${new URLSearchParams({ frame: name })}`);
  showNotice('');
  pointer.cancel();
  connection.sync();
  loadFrame();
}

const goToIndex = (index) => goTo(data.names[clamp(index, 0, data.names.length - 1)]);

/** Load the frame's picture, and try again for as long as that fails. */
async function loadFrame() {
  picture.loading.abort();
  const { signal } = (picture.loading = new AbortController());
  const load = (kind) => loadPicture(`${data.pictures}${kind}/${data.names.indexOf(name)}`, signal);
  view.fetchFull = () => load('full');
  if (picture.ready) return;
  const loaded = await load('preview').catch((error) => error);
  if (signal.aborted) return;
  const failed = loaded instanceof Error;
  picture = { ...picture, ready: !failed, problem: failed ? loaded.message : '' };
  view.setPicture(failed ? null : loaded);
  if (failed) setTimeout(() => signal.aborted || loadFrame(), RETRY_MS);
  render();
}

/** Go to the frame that would teach most. Frames that were passed over come again at the end. */
async function goToNext() {
  if (leaving) return;
  if (connection.failure) return showNotice('The next frame has to wait until the server answers.');
  const from = name;
  const pick = async (passed) => (await post('next', { classes, skipped: passed })).frame;
  leaving = true;
  skipped.add(from);
  try {
    await connection.sync();
    let next = await pick([...skipped]);
    if (next === null) {
      skipped.clear();
      next = await pick([from]);
    }
    if (name === from) goTo(next ?? (data.names.includes(from) ? from : data.names[0]), true);
  } catch (error) {
    showNotice(`There is no next frame yet: ${/** @type {Error} */ (error).message}.`);
  }
  leaving = false;
  render();
}

// Editing

/**
 * Make changes to the frame on show, as one step to undo.
 * @param {Change[]} changes
 */
function edit(...changes) {
  if (!frame) return;
  // A detector's dots remain rings if their class stops being finished.
  if (frame.suggestedBy) adopting(frame.dots.filter(isModels));
  const after = changes.reduce(applied, frame);
  const change = difference(frame, after);
  // This lists removed rings too, which never reached the file, so that `ringsOf` knows of them.
  change.remove = changes.flatMap(({ remove = [] }) => remove).map(([x, y, each]) => [x, y, each]);
  steps.done.push({ name, label, change, inverse: difference(after, frame) });
  steps.undone.length = 0;
  showNotice('');
  connection.send({ ...change, frame: name });
}

function revert(from, to, direction) {
  const step = from.pop();
  if (!step) return;
  to.push(step);
  goTo(step.name);
  if (classes.includes(step.label)) ({ label } = step);
  connection.send({ ...step[direction], frame: step.name });
}

/** The change that makes rings dots of the frame. They still count only once they are accepted. */
function adopting(rings) {
  for (const ring of rings) adoptedHere().add(keyOf(ring));
  if (rings.length) remember(`rings ${name}`, [...adoptedHere()]);
  return { add: rings };
}

function toggleDot(point, dot) {
  if (!frame) return;
  shown.showDots = true;
  if (!dot) return edit(adopting(ringsOf(label)), { add: [[point[0], point[1], label]] });
  // Only E says that there are none, so a class whose last dot goes is no longer finished.
  const isLast = ofClass(frame.dots, label, frame.part).every((each) => each === dot);
  edit(adopting(ringsOf(label)), { remove: [dot], finished: isLast ? { [label]: false } : {} });
}

function moveDot(dot, point) {
  const [x, y] = point;
  if (scene.targets.some((other) => other[0] === x && other[1] === y)) return;
  edit(adopting(ringsOf(label)), { remove: [dot], add: [[x, y, label]] });
}

/** A rectangle that takes in new ground may hold objects without dots, so nothing stays finished. */
function setPart(part) {
  if (!frame) return;
  const old = frame.part;
  const shrinks = part.length > 0 && [0, 2].every((k) => inside([part[k], part[k + 1], label], old));
  edit({ part, finished: marked(frame.finished, shrinks) });
}

/**
 * The change that finishes classes. A model's dots stay out of it where nobody has checked them:
 * those outside the rectangle go, and its other classes become unfinished.
 * @returns {Change}
 */
function finishing(labels) {
  const { dots = [], part = [], finished = [], suggestedBy = '' } = frame ?? {};
  const proposed = new Set(proposal?.rings.map(keyOf));
  const unchecked = (dot) => !inside(dot, part) && (isModels(dot) || proposed.has(keyOf(dot)));
  return {
    remove: dots.filter((dot) => labels.includes(dot[2]) && !isDone({ finished, suggestedBy }, dot[2]) && unchecked(dot)),
    finished: { ...marked(suggestedBy ? finished : [], false), ...marked(labels, true) },
    suggested_by: '',
  };
}

function finishAndGoOn(labels, change) {
  const hidden = frame?.suggestedBy ? frame.finished.filter((each) => !classes.includes(each)) : [];
  if (hidden.length && !confirm(
    `The model's dots of ${hidden.join(', ')} in this frame are hidden. If you finish here, training leaves them ` +
    'out until you accept them too, in a run with a --label for them. Finish all the same?',
  )) return;
  if (frame && !labels.every((each) => frame && isDone(frame, each))) edit(change, finishing(labels));
  lastChange.frame = performance.now();
  const [next] = openClasses();
  if (next !== undefined) return chooseClass(next);
  remember(`rings ${name}`, null);
  goToNext();
}

const isRecent = (time) => performance.now() - time < DOUBLE_PRESS_MS;

/** Finish classes as they are shown. */
function accept(labels) {
  if (isRecent(lastChange.frame)) return showNotice('That was a double press, so nothing more was finished.');
  const layers = scene.layers.filter((layer) => labels.includes(layer.label));
  const counted = (kind) => layers.flatMap((layer) => layer[kind]).filter((dot) => inside(dot, scene.part));
  const allDone = labels.every((each) => frame && isDone(frame, each));
  if (!allDone && !counted('dots').length && !counted('rings').length) {
    return showNotice('There are no dots to accept. If there is nothing to dot, press E.');
  }
  const rings = labels.flatMap(ringsOf);
  if (rings.length && (isRecent(lastChange.rings) || !shown.showDots)) {
    shown.showDots = true;
    render();
    return showNotice('These rings are new. Check them, and press Enter again.');
  }
  finishAndGoOn(labels, adopting(rings));
}

function finishAsEmpty() {
  if (!frame || isRecent(lastChange.frame)) return;
  const dots = ofClass(frame.dots, label, frame.part);
  if (!dots.every(isModels)) return showNotice('There are dots of yours here. To remove them all, press C first.');
  finishAndGoOn([label], { remove: dots });
}

function propose() {
  if (!frame || !proposal) return;
  const missing = withoutDotted(ofClass(proposal.rings, label, frame.part), ofClass(frame.dots, label));
  if (!missing.length) return showNotice('The model finds nothing that has no dot.');
  edit(adopting(missing), { finished: { [label]: false } });
}

async function startJob(job) {
  await connection.sync();
  if (job === 'save' && connection.edits.length) return showNotice('The model has to wait until your edits are saved.');
  await post(job, {}).catch((error) => showNotice(error.message));
  connection.sync();
}

function toggle(owner, key) {
  owner[key] = !owner[key];
  render();
}

const whenReady = (action) => (event) => ready() && action(event);
// A key that is held down must not finish frames that nobody has looked at.
const once = (action) => whenReady((event) => !event?.repeat && action());
const ACTIONS = {
  finish: once(() => accept([label])),
  finishAll: once(() => accept(classes)),
  empty: once(finishAsEmpty),
  clear: once(() => scene.targets.length && edit({ remove: scene.targets, finished: { [label]: false } })),
  propose: once(propose),
  dot: once(() => pointer.pressKey()),
  cursor: whenReady((event) => pointer.moveCursor(ARROWS[event.key], event.repeat)),
  nudge: whenReady((event) => pointer.nudge(ARROWS[event.key])),
  nextDot: whenReady(() => pointer.jumpToDot(1)),
  previousDot: whenReady(() => pointer.jumpToDot(-1)),
  rectangle: once(() => (pointer.drawsPart ? pointer.cancel() : toggle(pointer, 'drawsPart'))),
  visiblePart: once(() => pointer.finishPart([0, 0], view.extent)),
  whole: once(() => scene.part.length && setPart([])),
  cancel: () => pointer.cancel(),
  undo: () => revert(steps.done, steps.undone, 'inverse'),
  redo: () => revert(steps.undone, steps.done, 'change'),
  skip: goToNext,
  previous: () => goToIndex(data.names.indexOf(name) - 1),
  following: () => goToIndex(data.names.indexOf(name) + 1),
  zoomIn: () => view.zoom(ZOOM_STEP, view.spot ?? view.centre),
  zoomOut: () => view.zoom(1 / ZOOM_STEP, view.spot ?? view.centre),
  fit: () => view.fit(),
  toggleDots: () => toggle(shown, 'showDots'),
  toggleDensity: () => toggle(shown, 'showDensity'),
  classByNumber: (event) => chooseClass(classes[Number(event.key) - 1]),
  typeClass: () => byId('new-class').focus(),
  save: () => startJob('save'),
  retry: () => startJob('retry'),
};

bindActions(
  Object.fromEntries(Object.entries(ACTIONS).map(([key, action]) => [key, (event) => state && action(event)])),
  {
    Enter: 'finish', 'Shift+Enter': 'finishAll', E: 'empty', C: 'clear', P: 'propose', ' ': 'dot',
    J: 'nextDot', K: 'previousDot', R: 'rectangle', 'Shift+R': 'visiblePart', W: 'whole', Escape: 'cancel',
    'Ctrl+Z': 'undo', 'Ctrl+Shift+Z': 'redo', 'Ctrl+Y': 'redo', L: 'typeClass',
    N: 'skip', ',': 'previous', '.': 'following', PageUp: 'previous', PageDown: 'following',
    '+': 'zoomIn', '=': 'zoomIn', '-': 'zoomOut', 0: 'fit', H: 'toggleDots', D: 'toggleDensity',
    ...Object.fromEntries([...'123456789'].map((key) => [key, 'classByNumber'])),
    ...Object.fromEntries(Object.keys(ARROWS).flatMap((key) => [[key, 'cursor'], [`Shift+${key}`, 'nudge']])),
  },
  { 'Ctrl+S': 'save' },
);

// The field keeps the focus, so that the name of a second class does not run as shortcuts.
byId('class-form').onsubmit = (event) => {
  event.preventDefault();
  const typed = tidied(inputById('new-class').value);
  inputById('new-class').value = '';
  lastChange.frame = performance.now();
  if (typed && state) addClass(typed);
  else dropFocus();
};
byId('new-class').onfocus = byId('new-class').onblur = render;
byId('scrubber').oninput = () => state && goToIndex(inputById('scrubber').valueAsNumber);
byId('scrubber').onpointerup = dropFocus;
Object.assign(window, { view });  // Browser tests and benchmarks ask it where things are drawn.
connection.sync();
