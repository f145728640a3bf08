// Turns clicks and drags on the frame into edits, panning and zooming.

import { wheelZoom } from './page.js';

const DRAG_FROM = 4;  // CSS pixels. A hand that moves less means a click.
const SMALLEST_PART = 8;

export class Pointer {
  /** Whether the next drag draws the rectangle. */
  drawsPart = false;
  #spot = null;
  #press = null;

  /** `edits` has ready(), toggleDot(spot), moveDot(dot, point) and setPart(part). */
  constructor(view, edits) {
    Object.assign(this, { view, edits });
    const on = (type, handle) => view.canvas.addEventListener(type, handle, { passive: false });
    on('pointerdown', (event) => this.#down(event));
    on('pointermove', (event) => this.#move(spotOf(event)));
    on('pointerup', (event) => this.#up(spotOf(event)));
    on('pointercancel', () => this.cancel());
    on('pointerleave', () => (this.#spot = null));
    on('wheel', (event) => {
      event.preventDefault();
      view.zoom(wheelZoom(event), spotOf(event));
    });
  }

  /** Where the keys act: at the pointer or, without one, at the centre of the view. */
  get spot() {
    return this.#spot ?? this.view.centre;
  }

  get pressed() {
    return this.#press !== null;
  }

  cancel() {
    this.#press = null;
    Object.assign(this.view, { draftPart: null, draggedTo: null, hovered: null });
    this.view.redraw();
  }

  #down(event) {
    if (!this.edits.ready() || event.button > 1) return;
    this.view.canvas.setPointerCapture(event.pointerId);
    const start = (this.#spot = spotOf(event));
    const dot = (this.view.hovered = this.view.dotAt(start));
    const forPart = this.drawsPart || event.shiftKey;
    const kind = event.button === 1 ? 'pan' : forPart ? 'part' : dot ? 'dot' : 'ground';
    this.#press = { start, dot, kind, dragging: false };
  }

  #move(spot) {
    const { view } = this;
    const press = this.#press;
    const before = press?.dragging ? this.#spot : press?.start;
    this.#spot = spot;
    if (!press) {
      const hovered = this.edits.ready() ? view.dotAt(spot) : null;
      if (hovered !== view.hovered) view.redraw();
      view.hovered = hovered;
      return;
    }
    press.dragging ||= Math.hypot(spot[0] - press.start[0], spot[1] - press.start[1]) > DRAG_FROM;
    if (!press.dragging) return;
    if (press.kind === 'part') view.draftPart = partBetween(view, press.start, spot);
    else if (press.kind === 'dot') view.draggedTo = view.pointAt(spot);
    else view.pan([spot[0] - before[0], spot[1] - before[1]]);
    view.redraw();
  }

  #up(spot) {
    const press = this.#press;
    if (!press) return;
    this.cancel();
    if (!press.dragging) {
      if (press.kind === 'dot' || press.kind === 'ground') this.edits.toggleDot(press.start);
    } else if (press.kind === 'dot') {
      this.edits.moveDot(press.dot, this.view.pointAt(spot));
    } else if (press.kind === 'part') {
      const part = partBetween(this.view, press.start, spot);
      const shortest = Math.min(part[2] - part[0], part[3] - part[1]);
      if (shortest >= SMALLEST_PART) this.edits.setPart(part);
    }
  }
}

export function partBetween(view, one, other) {
  const [[x0, y0], [x1, y1]] = [view.pointAt(one), view.pointAt(other)];
  return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
}

const spotOf = (event) => [event.offsetX, event.offsetY];
