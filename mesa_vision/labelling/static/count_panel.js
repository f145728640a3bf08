// The side panel and the strip of labelled frames.

import { inside } from './count_view.js';
import { byId, element, plural, reconcile, setTexts } from './page.js';

const decimal = (number) => number.toFixed(number < 100 ? 1 : 0);

export function showFrame(frame, { dots, proposed, drawsPart }) {
  const count = dots.filter((dot) => inside(dot, frame.part)).length;
  const hasPart = frame.part.length > 0;
  const [className, state, hint] = describe(frame, proposed, hasPart);
  Object.assign(byId('state'), { className: `badge ${className}`, textContent: state });
  setTexts({
    name: frame.name,
    count: count.toLocaleString('en'),
    unit: `${proposed ? 'proposed ' : ''}dot${count === 1 ? '' : 's'}${hasPart ? ' in the rectangle' : ''}`,
    hint: drawsPart ? 'Drag a rectangle. Only the objects inside it need dots.' : hint,
    'finish-text': proposed || frame.suggestedBy ? 'Accept and go on' : 'Done',
  });
  byId('whole').disabled = !hasPart;
  byId('clear').disabled = !dots.length;
}

function describe(frame, proposed, hasPart) {
  const where = hasPart ? 'in the rectangle' : 'in the frame';
  if (frame.suggestedBy) {
    return ['suggested', 'model-labelled', `${frame.suggestedBy} placed these dots. Correct them, then accept them.`];
  }
  if (frame.finished) {
    return ['done', frame.dots.length ? 'done' : 'empty', 'The model learns from this frame, and from any correction that you make.'];
  }
  if (proposed) {
    return ['suggested', 'proposed', "The rings are the model's. Click the wrong ones away, add the missing ones, then accept."];
  }
  const state = frame.dots.length ? 'not finished' : 'not labelled';
  return ['', state, `Click once on every object ${where}. Click a dot to remove it, or drag it to move it.`];
}

export function showModel({ estimate, fits, learning, problem, saving, savingNote, started }, modelFile) {
  const fit = fits.at(-1);
  const counted = estimate?.total != null;
  const hasInterval = counted && estimate.low != null;
  byId('learning').classList.toggle('busy', learning);
  byId('estimate').hidden = !fit;
  byId('save').disabled = saving === 'running' || !started.some((each) => each.state !== 'started' && each.count);
  byId('saving').className = `small ${{ running: 'busy', failed: 'bad' }[saving] ?? 'quiet'}`;
  setTexts({
    learning: learning ? 'learning…' : fit ? `from ${plural(fit.frames, 'frame')}` : 'waiting',
    total: counted ? decimal(estimate.total) : '–',
    interval: hasInterval ? `here, likely ${Math.floor(estimate.low)} to ${Math.ceil(estimate.high)}` : 'here',
    note: problem || estimate?.note || '',
    error: errorText(fit),
    saving: {
      running: `Training on the whole folder: ${savingNote}…`,
      saved: `Saved ${modelFile}\n${savingNote}`,
      failed: `Not saved: ${savingNote}`,
    }[saving] ?? '',
  });
  drawCurve(fits.filter((each) => each.mae != null));
}

function errorText(fit) {
  if (!fit) return 'Finish a frame that has objects, and a counter starts to learn.';
  if (fit.mae == null) return 'Finish more frames to see its error.';
  const constant = fit.constant_mae == null ? '' : ` A constant guess is off by ${decimal(fit.constant_mae)}.`;
  return `Cross-validated, it is off by ${decimal(fit.mae)} a frame.${constant}`;
}

function drawCurve(fits) {
  byId('curve').toggleAttribute('hidden', fits.length < 2);
  if (fits.length < 2) return;
  const top = Math.max(1e-6, ...fits.flatMap((fit) => [fit.mae, fit.constant_mae ?? 0]));
  for (const [id, key] of [['curve-model', 'mae'], ['curve-constant', 'constant_mae']]) {
    const points = fits.map((fit, k) => (fit[key] == null ? '' : `${k / (fits.length - 1)},${1 - fit[key] / top}`));
    byId(id).setAttribute('points', points.join(' '));
  }
}

export function showStrip(started, current, pictures, goTo) {
  const create = ({ index, name }) => {
    const picture = element('img', { loading: 'lazy', alt: '', src: `${pictures}thumbnail/${index}` });
    return element('button', { title: name, onclick: () => goTo(index) }, picture, element('span'));
  };
  reconcile(byId('strip'), started, ({ index }) => index, create, (button, { index, count, state }) => {
    button.ariaCurrent = index === current;
    const textContent = state === 'started' ? `${count}…` : count;
    Object.assign(button.lastChild, { className: `badge ${state}`, textContent });
  });
}
