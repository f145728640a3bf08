// The page of `place label`. The server makes every edit, and the page shows the result.

import { Connection, askJson } from './connection.js';
import { bindActions, byId, clamp, element, plural, reconcile, setTexts } from './page.js';
import { Timeline, colourOf } from './place_timeline.js';

const ZOOM_STEP = 2;

const data = await askJson('/data');
let visits = [];
let playhead = 0;

const connection = new Connection(data, () => ({}), receive);
const send = (action, fields) => connection.send({ action, ...fields });
const cut = (frame) => frame < data.length && send('cut', { frame });
const timeline = new Timeline(data, { seek, cut, move });
const visitAt = (frame, among = visits) => among.findLast(({ start }) => start <= frame);
const rowOf = (visit) => byId('visits').children[visits.indexOf(visit)];

function receive(state) {
  // Half a name gets no colour and no place in the list, so the page waits for its end.
  if (document.querySelector('[data-typed]')) return;
  ({ visits } = state);
  const named = visits.reduce((sum, { start, end, category }) => sum + (category ? end - start : 0), 0);
  const suggested = visits.filter((visit) => visit.suggestion).length;
  setTexts({
    summary: `${plural(visits.length, 'visit')} · ${named} of ${plural(data.length, 'frame')} named`,
    scanning: state.scanned < 1 ? `Looking for changes of view: ${Math.round(100 * state.scanned)}%` : '',
    accept: `Accept ${plural(suggested, 'suggested name')}`,
  });
  byId('accept').hidden = !suggested || state.scanned < 1;
  byId('propose').disabled = state.scanned < 1;
  byId('undo').disabled = !state.canUndo;
  byId('redo').disabled = !state.canRedo;
  reconcile(byId('categories'), state.categories, String, (value) => element('option', { value }), () => {});
  reconcile(byId('visits'), visits, ({ start }) => start, createRow, updateRow);
  render();
}

function render() {
  if (!visits.length) return;
  timeline.show(visits, playhead);
  const atCut = playhead > 0 && visitAt(playhead, timeline.visits).start === playhead;
  byId('before').hidden = !atCut;
  if (atCut) showView(byId('before'), playhead - 1);
  showView(byId('now'), playhead);
  const current = visitAt(playhead);
  for (const row of byId('visits').children) row.ariaCurrent = row === rowOf(current);
  byId('cut').disabled = playhead === current.start;
  byId('join').disabled = current.start === 0;
}

/** One picture loads at a time, so that dragging over a long recording queues no requests. */
function showView(figure, frame) {
  const [picture, caption] = figure.children;
  const name = visitAt(frame, timeline.visits).category || 'not named';
  caption.textContent = `${name} · ${timeOf(frame)} · ${data.names[frame]}`;
  const load = () => {
    const address = `${data.pictures}preview/${frame}`;
    if (picture.getAttribute('src') !== address) picture.src = address;
  };
  picture.onload = picture.onerror = load;
  if (picture.complete) load();
}

function timeOf(frame) {
  if (!data.seconds) return `frame ${frame + 1}`;
  const tenths = Math.max(0, Math.round(10 * data.seconds[frame]));
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, '0')}`;
}

function createRow({ start }) {
  const input = element('input', { type: 'text', ariaLabel: 'Kind of room', autocomplete: 'off' });
  input.setAttribute('list', 'categories');
  input.onfocus = () => visitAt(playhead).start === start || seek(start);
  input.oninput = () => saveName(input, start);
  input.onblur = () => {
    delete input.dataset.typed;
    connection.sync(true);
  };
  input.onkeydown = (event) => {
    if (event.key === 'Escape') {
      input.value = visitAt(start).category;
      if (input.dataset.typed) saveName(input, start);
      input.blur();
    } else if (event.key === 'Enter' && !event.isComposing) {
      nameAndGoOn(input, visitAt(start));
    }
  };
  const picture = element('img', { loading: 'lazy', alt: '' });
  const texts = element('div', { className: 'grow' }, input, element('p', { className: 'quiet small' }));
  const onclick = (event) => event.target !== input && seek(start);
  return element('div', { className: 'visit row', onclick }, picture, texts);
}

function updateRow(row, visit) {
  const { start, end, category, suggestion } = visit;
  const [picture, input, times] = row.querySelectorAll('img, input, p');
  const address = `${data.pictures}thumbnail/${Math.floor((start + end - 1) / 2)}`;
  if (picture.getAttribute('src') !== address) picture.src = address;
  input.value = category;
  input.placeholder = suggestion ? `${suggestion}?` : 'Kind of room';
  input.classList.toggle('suggested', Boolean(suggestion));
  times.textContent = `${timeOf(start)} · ${plural(end - start, 'frame')}`;
  row.style.setProperty('--colour', colourOf(visit));
}

/** Each key is saved, since a browser may drop a request that starts as its tab closes. */
function saveName(input, start) {
  send('name', { frame: start, category: input.value, continued: Boolean(input.dataset.typed) });
  input.dataset.typed = 'yes';
}

function nameAndGoOn(input, visit) {
  if (!input.value && visit.suggestion) {
    input.value = visit.suggestion;
    saveName(input, visit.start);
  }
  input.blur();
  if (visit.end < data.length) typeName(visitAt(visit.end));
}

function typeName(visit) {
  const input = rowOf(visit).querySelector('input');
  input.focus();
  input.select();
}

function seek(frame) {
  playhead = clamp(frame, 0, data.length - 1);
  render();
  rowOf(visitAt(playhead))?.scrollIntoView({ block: 'nearest' });
}

function move(frame, to) {
  visits = visits.map((visit) => ({
    ...visit,
    start: visit.start === frame ? to : visit.start,
    end: visit.end === frame ? to : visit.end,
  }));
  send('move', { frame, to });
  seek(to);
}

function nudge(step) {
  const { start, end } = visitAt(playhead);
  if (start) move(start, clamp(start + step, visitAt(start - 1).start + 1, end - 1));
}

bindActions({
  cut: () => cut(playhead),
  join: () => send('join', { frame: visitAt(playhead).start }),
  propose: () => send('propose_cuts'),
  accept: () => send('accept_names'),
  undo: () => send('undo'),
  redo: () => send('redo'),
  rename: () => typeName(visitAt(playhead)),
  back: () => seek(playhead - 1),
  forward: () => seek(playhead + 1),
  cutBefore: () => seek(visitAt(Math.max(0, playhead - 1)).start),
  cutAfter: () => seek(visitAt(playhead).end),
  nudgeBack: () => nudge(-1),
  nudgeForward: () => nudge(1),
  zoomIn: () => timeline.zoom(ZOOM_STEP),
  zoomOut: () => timeline.zoom(1 / ZOOM_STEP),
  fit: () => timeline.zoom(1 / data.length),
}, {
  C: 'cut', Delete: 'join', Backspace: 'join', P: 'propose', A: 'accept', Enter: 'rename',
  'Ctrl+Z': 'undo', 'Ctrl+Shift+Z': 'redo', 'Ctrl+Y': 'redo',
  ArrowLeft: 'back', ArrowRight: 'forward', ArrowUp: 'cutBefore', ArrowDown: 'cutAfter',
  'Shift+ArrowLeft': 'nudgeBack', 'Shift+ArrowRight': 'nudgeForward',
  '+': 'zoomIn', '=': 'zoomIn', '-': 'zoomOut', 0: 'fit',
});

document.title = `${data.title}: label places`;
setTexts({ title: data.title });
byId('saved').title = data.file;
connection.sync();
