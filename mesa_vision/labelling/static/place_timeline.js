// Thumbnails along time, with a band for each visit and a handle on each cut.

import { byId, clamp, dropFocus, element, folded, reconcile, setSource, wheelZoom } from './page.js';

const THUMBNAIL_WIDTH = 110;
const FEWEST_FRAMES = 8;
const UNNAMED = '#8794a4';
const hues = new Map();

/** Each kind of room keeps its colour while the page is open. Half a name does not take one. */
export function colourOf({ category, suggestion, typing }) {
  const kind = folded(category || suggestion);
  if (kind && !typing && !hues.has(kind)) hues.set(kind, (160 + 137.5 * hues.size) % 360);
  return hues.has(kind) ? `hsl(${hues.get(kind)} 65% 70%)` : UNNAMED;
}

export class Timeline {
  /** @type {any[]} */
  #visits = [];
  #length = 0;
  #pictures = '';
  #playhead = 0;
  #first = 0;
  #span = 0;
  /** @type {{ from?: number, to?: number, limits?: number[], grip?: number } | null} */
  #drag = null;

  /** @param {Record<'seek' | 'cut' | 'rename' | 'move', (...frames: number[]) => void>} on */
  constructor(on) {
    this.on = on;
    const [timeline, overview] = [byId('timeline'), byId('overview')];
    timeline.onpointerdown = (event) => this.#down(event);
    timeline.onpointermove = (event) => this.#move(event);
    timeline.onpointerup = timeline.onpointercancel = () => this.#up();
    // The press itself says where the focus goes: to the name for a band, and else to the page.
    timeline.onmousedown = (event) => event.preventDefault();
    timeline.ondblclick = (event) => {
      if (document.elementFromPoint(event.x, event.y)?.closest('#film')) on.cut(Math.floor(this.#frameAt(event)));
    };
    timeline.addEventListener('wheel', (event) => this.#wheel(event), { passive: false });
    overview.onpointerdown = overview.onpointermove = (event) => {
      if (!event.buttons) return;
      overview.setPointerCapture(event.pointerId);
      on.seek(Math.floor(shareOf(overview, event) * this.#length));
    };
    new ResizeObserver(() => this.#draw()).observe(timeline);
  }

  setFrames(length, pictures) {
    if (length !== this.#length) this.#span = length;
    this.#length = length;
    this.#pictures = pictures;
  }

  /** A twentieth of the frames in view. */
  get pageStep() {
    return Math.ceil(this.#span / 20);
  }

  /** The visits, with a cut that is being dragged where it now is. */
  get visits() {
    const { from, to } = this.#drag ?? {};
    const moved = (edge) => (edge === from ? to : edge);
    return this.#visits.map((visit) => ({ ...visit, start: moved(visit.start), end: moved(visit.end) }));
  }

  show(visits, playhead) {
    const outOfView = playhead < this.#first || playhead >= this.#first + this.#span;
    if (outOfView && playhead !== this.#playhead) this.#first = playhead - this.#span / 2;
    this.#visits = visits;
    this.#playhead = playhead;
    this.#draw();
  }

  zoom(factor, around = this.#playhead + 0.5) {
    const span = Math.min(Math.max(this.#span / factor, FEWEST_FRAMES), this.#length);
    this.#first = around - ((around - this.#first) * span) / this.#span;
    this.#span = span;
    this.#draw();
  }

  #frameAt(event) {
    return this.#first + shareOf(byId('timeline'), event) * this.#span;
  }

  #wheel(event) {
    event.preventDefault();
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (!event.shiftKey && Math.abs(event.deltaY) > Math.abs(sideways)) {
      return this.zoom(wheelZoom(event), this.#frameAt(event));
    }
    this.#first += (sideways / byId('timeline').clientWidth) * this.#span;
    this.#draw();
  }

  #down(event) {
    if (event.button || !this.#length) return;
    if (event.target.matches('.band')) return this.on.rename(Number(event.target.dataset.key));
    dropFocus();
    byId('timeline').setPointerCapture(event.pointerId);
    const from = event.target.matches('.cut') ? Number(event.target.dataset.key) : null;
    const after = this.#visits.findIndex((visit) => visit.start === from);
    if (from === null || after < 1) {
      this.#drag = {};
      return this.#move(event);
    }
    const limits = [this.#visits[after - 1].start + 1, this.#visits[after].end - 1];
    this.#drag = { from, to: from, limits, grip: this.#frameAt(event) - from };
    this.on.seek(from);
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag) return;
    if (drag.limits) drag.to = clamp(Math.round(this.#frameAt(event) - (drag.grip ?? 0)), drag.limits[0], drag.limits[1]);
    this.on.seek(drag.to ?? Math.floor(this.#frameAt(event)));
  }

  #up() {
    const { from, to } = this.#drag ?? {};
    this.#visits = this.visits;
    this.#drag = null;
    if (from && to && from !== to) this.on.move(from, to);
  }

  #draw() {
    const length = this.#length;
    if (!length) return;
    const span = this.#span;
    const first = (this.#first = clamp(this.#first, 0, length - span));
    const place = (node, start, end) => position(node, (start - first) / span, (end - first) / span);
    const { visits } = this;
    const inView = visits.filter(({ start, end }) => end > first && start < first + span);
    const byStart = ({ start }) => start;
    const div = (className) => () => element('div', { className });

    this.#drawFilm(place);
    reconcile(byId('bands'), inView, byStart, div('band clipped'), (band, visit) => {
      place(band, Math.max(visit.start, first), visit.end);
      band.style.setProperty('--colour', colourOf(visit));
      band.classList.toggle('suggested', Boolean(visit.suggestion));
      band.classList.toggle('unsaved', visit.unsaved);
      band.textContent = visit.category || visit.suggestion;
    });
    reconcile(byId('cuts'), inView.filter(byStart), byStart, div('cut'), (cut, { start }) => {
      cut.style.left = `${(100 * (start - first)) / span}%`;
      cut.classList.toggle('current', start === this.#playhead);
    });
    place(byId('playhead'), this.#playhead + 0.5, this.#playhead + 0.5);
    reconcile(byId('stretches'), visits, byStart, div(''), (stretch, visit) => {
      position(stretch, visit.start / length, visit.end / length);
      stretch.style.setProperty('--colour', colourOf(visit));
    });
    position(byId('window'), first / length, (first + span) / length);
  }

  /** Thumbnails start at each cut, and at multiples of a power of two, so zooming needs few new ones. */
  #drawFilm(place) {
    const framesEach = (this.#span * THUMBNAIL_WIDTH) / (byId('timeline').clientWidth || 1);
    const step = 2 ** Math.max(0, Math.round(Math.log2(framesEach)));
    const end = Math.min(this.#length, this.#first + this.#span);
    const first = Math.floor(this.#first / step) * step;
    const edges = new Set(this.#visits.map(({ start }) => start).filter((cut) => cut > first && cut < end));
    for (let start = first; start < end; start += step) edges.add(start);
    const starts = [...edges].sort((one, other) => one - other);
    const endOf = (start) => starts[starts.indexOf(start) + 1] ?? Math.ceil(end / step) * step;
    reconcile(byId('film'), starts, String, () => element('img', { alt: '' }), (picture, start) => {
      setSource(picture, `${this.#pictures}thumbnail/${start}`);
      place(picture, start, endOf(start));
    });
  }
}

function position(node, from, to) {
  Object.assign(node.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
}

function shareOf(node, event) {
  const { left, width } = node.getBoundingClientRect();
  return clamp((event.clientX - left) / width, 0, 0.999999);
}
