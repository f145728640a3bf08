// What the page of `place label` shows beside its timeline: the frames, the visits, the next step.

import {
  byId, element, folded, inputById, plural, reconcile, setEnabled, setSource, setTexts,
} from './page.js';
import { colourOf } from './place_timeline.js';
import { visitAt } from './place_visits.js';

/** Show the frame at the playhead and, at a cut, the one before it. */
export function showViews(data, visits, playhead) {
  const atCut = playhead > 0 && visitAt(visits, playhead).start === playhead;
  byId('before').hidden = !atCut;
  if (atCut) showView(data, byId('before'), visits, playhead - 1);
  showView(data, byId('now'), visits, playhead);
}

/** One picture loads at a time, so that dragging over a long recording queues no requests. */
function showView(data, figure, visits, frame) {
  const [picture, caption] = figure.children;
  const name = visitAt(visits, frame).category || 'not named';
  caption.textContent = `${name} · ${timeOf(data, frame)} · ${data.names[frame]}`;
  const load = () => setSource(picture, `${data.pictures}preview/${frame}`);
  picture.onload = picture.onerror = load;
  if (picture.complete) load();
}

function timeOf({ seconds }, frame) {
  if (!seconds) return `frame ${frame + 1}`;
  const tenths = Math.max(0, Math.round(10 * seconds[frame]));
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, '0')}`;
}

export function showPanel(data, state, visits, playhead, steps, rename) {
  const current = visits.findLast(({ start }) => start <= playhead);
  const named = visits.reduce((sum, { start, end, category }) => sum + (category ? end - start : 0), 0);
  const suggested = visits.filter((visit) => visit.suggestion).length;
  setTexts({
    summary: `${plural(visits.length, 'visit')} · ${named} of ${plural(data.names.length, 'frame')} named`,
    step: nextStep(data, state, visits, current),
    which: `Visit ${visits.indexOf(current) + 1} of ${visits.length}`,
    'accept-text': `Accept ${plural(suggested, 'suggested name')}`,
  });
  setEnabled({
    name: true,
    cut: playhead !== current.start,
    join: current.start,
    propose: state.cuts,
    undo: steps.done.length,
    redo: steps.undone.length,
  });
  byId('accept').hidden = !suggested;
  inputById('name').placeholder = current.suggestion ? `${current.suggestion}?` : 'Kind of room';
  byId('name').classList.toggle('suggested', Boolean(current.suggestion));

  const names = [...data.taught, ...visits.filter(({ typing }) => !typing).map(({ category }) => category)];
  const known = [...new Map(names.filter(Boolean).map((name) => [folded(name), name])).values()].sort();
  reconcile(byId('categories'), known, String, (value) => element('option', { value }), () => {});

  const createRow = ({ start }) => element(
    'button',
    { className: 'visit row', tabIndex: -1, onclick: () => rename(start) },
    element('img', { loading: 'lazy', alt: '' }),
    element('span', { className: 'grow' }, element('b', { className: 'clipped' }), element('small')),
  );
  reconcile(byId('visits'), visits, ({ start }) => start, createRow, (row, visit) => {
    const { start, end, category, suggestion, unsaved } = visit;
    const [picture, name, times] = row.querySelectorAll('img, b, small');
    setSource(picture, `${data.pictures}thumbnail/${Math.floor((start + end - 1) / 2)}`);
    name.textContent = category || (suggestion ? `${suggestion}?` : 'not named');
    name.className = `clipped ${category ? '' : suggestion ? 'suggested' : 'quiet'}`;
    times.textContent = `${timeOf(data, start)} · ${plural(end - start, 'frame')}${unsaved ? ' · not saved' : ''}`;
    times.className = unsaved ? 'bad' : 'quiet';
    row.setAttribute('aria-current', visit === current);
    row.style.setProperty('--colour', colourOf(visit));
  });
}

function nextStep(data, { problem, cuts, scanned }, visits, current) {
  const unnamed = visits.filter(({ category }) => !category).length;
  if (problem) return `A problem: ${problem}`;
  if (!cuts) return `Looking for changes of view: ${Math.round(100 * scanned)}%. You can start naming.`;
  if (!unnamed) return `Every visit has a name. Next, run “mesa-vision place train” with --labels ${data.savedIn}`;
  const left = `${plural(unnamed, 'visit')} left.`;
  if (current.suggestion) return `${left} In the name field, Enter accepts “${current.suggestion}”. Or type another name.`;
  if (current.category) return `${left} In the name field, Enter goes to the next visit.`;
  return `${left} Type the kind of room that the camera is in, and press Enter.`;
}
