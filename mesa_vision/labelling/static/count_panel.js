// What the page of `count label` shows around the frame: the next step, the classes, the models
// and the strip of labelled frames.

import { inside, isDone } from './count_frame.js';
import { byId, element, inputById, plural, reconcile, setEnabled, setSource, setTexts } from './page.js';

/** @type {(number: number) => string} */
const decimal = (number) => number.toFixed(number < 10 ? 2 : number < 100 ? 1 : 0);

export function showPanel(page) {
  const { data, state, name, frame, proposal, scene, steps, ready } = page;
  const classes = scene.layers.map((layer) => describeClass(layer, page));
  const current = classes.find((each) => each.current);
  const done = state.started.filter((each) => classes.every(({ label }) => isDone(each, label))).length;
  const index = data.names.indexOf(name);
  setTexts({
    name: frame ? name : '',
    position: `Frame ${index + 1} of ${data.names.length}`,
    progress: `${done} done`,
    step: nextStep(page, current, done),
    'finish-text': current.state === 'done' || current.state === 'none' ? 'Go on' : current.rings ? 'Accept' : 'Done',
    hidden: data.hiddenClasses.length ? `Not shown, since no --label names them: ${data.hiddenClasses.join(', ')}` : '',
    note: proposal?.note ? `About this frame: ${proposal.note}` : '',
  });
  setEnabled({
    undo: steps.done.length,
    redo: steps.undone.length,
    whole: scene.part.length,
    clear: scene.targets.length,
    propose: proposal?.classes.includes(current.label),
  });
  byId('finishAll').hidden = classes.length < 2;
  byId('canvas').classList.toggle('loading', !ready);
  byId('toggleDots').setAttribute('aria-pressed', scene.showDots);
  byId('toggleDensity').setAttribute('aria-pressed', scene.showDensity);
  byId('rectangle').setAttribute('aria-pressed', page.drawsPart);
  inputById('scrubber').value = String(index);
  showClasses(classes, page.on);
  showLearner(page, current.label);
  showSaver(page);
  showStrip(page, classes.map(({ label }) => label));
}

/** A class has one number in a frame: that of the marks which are drawn, and would count. */
function describeClass({ label, colour, current, dots, rings }, { data, state, frame, scene }) {
  const [own, proposed] = [dots, rings].map((some) => some.filter((dot) => inside(dot, scene.part)).length);
  const finished = frame?.finished.includes(label);
  const unfinished = proposed ? 'proposed' : own ? 'not finished' : 'to do';
  const error = state.learner.errors.at(-1)?.find((each) => each.label === label);
  return {
    label, colour, current, error,
    count: own + proposed,
    rings: proposed,
    state: !finished ? unfinished : frame.suggestedBy ? 'model-labelled' : own ? 'done' : 'none',
    removable: !state.classes.includes(label) && label !== data.unnamed && !dots.length,
  };
}

function nextStep({ data, state, frame, proposal, scene, drawsPart, pictureProblem }, current, done) {
  const what = current.label === data.unnamed ? 'object' : `“${current.label}”`;
  const where = scene.part.length ? ' in the rectangle' : '';
  if (document.activeElement === byId('new-class')) {
    return 'Type the name of a class, and press Enter. Esc goes back to the frame.';
  }
  if (pictureProblem) return `The frame cannot be shown: ${pictureProblem}. N goes to another.`;
  if (!frame) return 'Loading the frame…';
  if (drawsPart) return 'Drag a rectangle, or press Space at two corners. Only the objects inside it need dots.';
  if (done === data.names.length) {
    const { activity, saved, outOfDate } = state.saver;
    const next = saved && !outOfDate ? 'The model is saved. Ctrl-C ends the command.' : 'Next, press Save model.';
    return `All frames are done. ${activity ? 'The model is training.' : next}`;
  }
  const coming = state.learner.activity === 'learning' || state.learner.frames;
  return {
    'model-labelled': `${frame.suggestedBy} placed these rings. Correct them, then press Enter to accept them.`,
    proposed: `The rings are the model's. Click the wrong ones away, add each missing ${what}, then press Enter.`,
    done: 'This is done, and you can still correct it. Enter goes on.',
    none: `This is marked as having no ${what}${where}. Enter goes on.`,
  }[current.state] ?? [
    `Click once on every ${what}${where}, or use the arrows and Space. Then press Enter. If there is none, press E.`,
    coming && !proposal && !current.count ? 'The model will propose rings in a moment.' : '',
  ].join(' ');
}

function showClasses(classes, on) {
  const create = ({ label }) => element(
    'div',
    { className: 'class row' },
    element(
      'button',
      { className: 'row grow', onclick: () => on.chooseClass(label) },
      element('kbd'),
      element('b', { className: 'clipped grow', textContent: label, title: label }),
      ...['count', 'state', 'error'].map((className) => element('span', { className })),
    ),
    element('button', { textContent: '×', title: 'Remove this unused class', onclick: () => on.removeClass(label) }),
  );
  reconcile(byId('classes'), classes, ({ label }) => label, create, (row, each) => {
    const [choose, remove] = row.children;
    const [key, , count, state, error] = choose.children;
    const number = classes.indexOf(each) + 1;
    row.style.setProperty('--colour', each.colour);
    if (each.current && choose.getAttribute('aria-current') === 'false') row.scrollIntoView({ block: 'nearest' });
    choose.setAttribute('aria-current', each.current);
    key.textContent = number < 10 ? number : '';
    count.textContent = each.count.toLocaleString('en');
    state.textContent = state.dataset.state = each.state;
    error.textContent = each.error ? `±${decimal(each.error.mae)}` : '';
    error.title = "The model's mean error a frame, cross-validated";
    remove.hidden = !each.removable;
  });
}

const progressText = ({ stage, seconds }) => ` for ${seconds} s${stage ? `: ${stage}` : '…'}`;

function showLearner({ state: { learner }, online }, label) {
  const { problem, frames, downloadProblem, advice, errors } = learner;
  const activity = online ? learner.activity : 'stopped';
  const history = errors.flatMap((fit) => fit.filter((each) => each.label === label));
  const last = history.at(-1);
  const constant = last?.constant == null ? '' : `, where a constant guess is off by ${decimal(last.constant)}`;
  const atRest = !frames ? 'It starts to learn when you finish a frame that has objects.'
    : last ? `It is off by ${decimal(last.mae)} a frame${constant}.` : 'Finish more frames to see its error.';
  const failure = problem ? `Learning failed: ${problem}`
    : downloadProblem && `The download failed, so a simpler model stands in: ${downloadProblem}`;
  setTexts({
    learning: activity || (problem ? 'failed' : frames ? `from ${plural(frames, 'frame')}` : 'waiting'),
    learner: {
      downloading: `Downloading DINOv2, once (${learner.seconds} s). You can go on labelling.`,
      stopped: '',
      learning: `Learning${progressText(learner)}`,
    }[activity] ?? (problem ? '' : advice || atRest),
    failure: activity === 'downloading' ? '' : failure,
  });
  byId('learning').classList.toggle('busy', Boolean(activity) && online);
  byId('retry').hidden = !byId('failure').textContent;
  drawCurve(history);
}

function showSaver({ data, state: { saver, started }, online }) {
  const { activity, problem, saved, outOfDate, summary, share } = saver;
  const teaches = ({ counts, finished }) => counts.some(([label]) => finished.includes(label));
  const file = data.modelFile;
  const [className, text] = [
    [activity && !online, 'bad', 'The server was training when it stopped answering. If it has ended, the model was not saved.'],
    [activity, 'quiet', `Training on the whole folder${progressText(saver)}`],
    [problem, 'bad', `The model was not saved: ${problem}`],
    [outOfDate, 'warning', `Out of date: the dots have changed since ${file} was saved. Save it again.`],
    [saved, 'quiet', `Saved ${file}`],
    [true, 'quiet', ''],
  ].find(([applies]) => applies)?.slice(1) ?? [];
  Object.assign(byId('saving'), { className: `small ${className}`, title: summary });
  setTexts({ saving: text });
  setEnabled({ save: online && !activity && started.some(teaches) });
  const bar = byId('bar');
  bar.hidden = !activity || !online;
  if (share !== null) bar.setAttribute('value', share);
  else bar.removeAttribute('value');
}

function drawCurve(history) {
  byId('curve').toggleAttribute('hidden', history.length < 2);
  if (history.length < 2) return;
  const top = Math.max(1e-6, ...history.flatMap((fit) => [fit.mae, fit.constant ?? 0]));
  for (const [id, key] of [['curve-model', 'mae'], ['curve-constant', 'constant']]) {
    const points = history.map((fit, k) => (fit[key] == null ? '' : `${k / (history.length - 1)},${1 - fit[key] / top}`));
    byId(id).setAttribute('points', points.join(' '));
  }
}

function showStrip({ data, state, name: current, stuck, on }, labels) {
  const unsaved = new Set(stuck.map(({ frame }) => frame));
  const started = new Map(state.started.map((each) => [each.name, each]));
  const listed = [...data.names.entries()].filter(([, name]) => started.has(name) || unsaved.has(name));
  const create = ([, name]) => element(
    'button',
    { title: name, tabIndex: -1, onclick: () => on.goTo(name) },
    element('img', { loading: 'lazy', alt: '' }),
    element('span'),
  );
  reconcile(byId('strip'), listed, ([, name]) => name, create, (button, [index, name]) => {
    const summary = started.get(name);
    const count = summary?.counts.reduce((sum, [label, number]) => sum + (labels.includes(label) ? number : 0), 0);
    const done = summary && labels.every((label) => isDone(summary, label));
    const [className, textContent] = unsaved.has(name) ? ['bad', 'not saved'] : done ? ['done', count] : ['', `${count}…`];
    setSource(button.firstChild, `${data.pictures}thumbnail/${index}`);
    button.setAttribute('aria-current', name === current);
    Object.assign(button.lastChild, { className: `badge ${className}`, textContent });
  });
}
