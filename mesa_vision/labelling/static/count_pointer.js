// Turns the mouse and the keyboard's cursor into edits, panning and zooming.

import { dropFocus, wheelZoom } from './page.js';

const DRAG_FROM = 4;  // CSS pixels. A hand that moves less means a click.
const SMALLEST_PART = 8;
/** CSS pixels. One step is too short to jump over a dot, and a held key speeds up to the other. */
const [CURSOR_STEP, FASTEST_STEP] = [6, 30];
const NUDGE_STEP = 2;

/** @typedef {import('./count_frame.js').Dot} Dot */
/**
 * @typedef {object} Edits
 * @property {() => boolean} ready
 * @property {(point: number[], dot: Dot | null) => void} toggleDot
 * @property {(dot: Dot, point: number[]) => void} moveDot
 * @property {(part: number[]) => void} setPart
 * @property {() => void} render
 */

export class Pointer {
  /** Whether the next drag, or the next two presses of Space, draw the rectangle. */
  drawsPart = false;
  /** @type {number[] | null} */
  #corner = null;
  /** @type {{ start: number[], dot: Dot | null, kind: string, dragging: boolean } | null} */
  #press = null;
  #step = CURSOR_STEP;

  /**
   * @param {import('./count_view.js').View} view
   * @param {Edits} edits
   */
  constructor(view, edits) {
    this.view = view;
    this.edits = edits;
    const on = (type, handle) => view.canvas.addEventListener(type, handle, { passive: false });
    on('pointerdown', (event) => this.#down(event));
    on('pointermove', (event) => this.#move(spotOf(event)));
    on('pointerup', (event) => this.#up(spotOf(event)));
    on('pointercancel', () => this.cancel());
    on('pointerleave', () => {
      view.mouse = null;
      view.redraw();
    });
    on('wheel', (event) => {
      event.preventDefault();
      view.zoom(wheelZoom(event), spotOf(event));
    });
  }

  get pressed() {
    return this.#press !== null;
  }

  cancel() {
    this.#press = this.#corner = this.view.draftPart = this.view.dragged = null;
    this.drawsPart = false;
    this.edits.render();
  }

  // The keyboard

  /** Space. If nothing shows yet where it would act, it only shows the cursor. */
  pressKey() {
    const { view } = this;
    const { spot } = view;
    if (!spot) return view.placeCursor(view.pointAt(view.centre));
    if (!this.drawsPart) return this.#click(spot);
    if (this.#corner) return this.finishPart(view.spotOf(this.#corner), spot);
    this.#corner = view.pointAt(spot);
    this.#stretchPart();
  }

  moveCursor(direction, held) {
    const { view } = this;
    this.#step = held ? Math.min(this.#step + 1, FASTEST_STEP) : CURSOR_STEP;
    view.placeCursor(view.pointAt(shifted(view.spot ?? view.centre, direction, this.#step)));
    this.#stretchPart();
  }

  /** Put the cursor on the next dot from the left, or with a `step` of -1 on the one before. */
  jumpToDot(step) {
    const { view } = this;
    const order = (one, other) => step * (one[0] - other[0] || one[1] - other[1]);
    const dots = [...view.scene().targets].sort(order);
    const here = view.hovered ?? view.cursor;
    const next = dots.find((dot) => here && order(dot, here) > 0) ?? dots[0];
    if (next) view.placeCursor([next[0], next[1]]);
  }

  /** Move the dot under the cursor, and the cursor with it. */
  nudge(direction) {
    const { view } = this;
    const dot = view.hovered;
    if (!dot) return;
    const point = view.pointAt(shifted(view.spotOf(dot), direction, NUDGE_STEP));
    view.placeCursor(point);
    this.edits.moveDot(dot, point);
  }

  /** Make the rectangle between two spots the frame's part, unless it is tiny. */
  finishPart(one, other) {
    const part = this.#partBetween(one, other);
    this.cancel();
    if (Math.min(part[2] - part[0], part[3] - part[1]) >= SMALLEST_PART) this.edits.setPart(part);
  }

  #stretchPart() {
    const { view } = this;
    if (this.#corner && view.spot) view.draftPart = this.#partBetween(view.spotOf(this.#corner), view.spot);
    view.redraw();
  }

  #partBetween(one, other) {
    const [[x0, y0], [x1, y1]] = [this.view.pointAt(one), this.view.pointAt(other)];
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  #click(spot) {
    const dot = this.view.dotAt(spot);
    if (dot || this.view.covers(spot)) this.edits.toggleDot(this.view.pointAt(spot), dot);
  }

  // The mouse

  #down(event) {
    dropFocus();
    if (!this.edits.ready() || event.button > 1) return;
    const { view } = this;
    view.canvas.setPointerCapture(event.pointerId);
    const start = (view.mouse = spotOf(event));
    view.cursor = null;
    const dot = view.dotAt(start);
    const forPart = this.drawsPart || event.shiftKey;
    const kind = event.button === 1 ? 'pan' : forPart ? 'part' : dot ? 'dot' : 'ground';
    this.#press = { start, dot, kind, dragging: false };
  }

  #move(spot) {
    const { view } = this;
    const press = this.#press;
    const before = view.mouse ?? spot;
    // A browser also reports a move when the page changes under a mouse that lies still.
    if (String(spot) === String(view.mouse)) return;
    const { hovered, cursor } = view;
    Object.assign(view, { mouse: spot, cursor: null });
    if (!press) {
      if (cursor || this.#corner || hovered !== view.hovered) this.#stretchPart();
      return;
    }
    const from = press.dragging ? before : press.start;
    press.dragging ||= Math.hypot(spot[0] - press.start[0], spot[1] - press.start[1]) > DRAG_FROM;
    if (!press.dragging) return;
    if (press.kind === 'part') view.draftPart = this.#partBetween(press.start, spot);
    else if (press.kind === 'dot') view.dragged = press.dot;
    else view.pan([spot[0] - from[0], spot[1] - from[1]]);
    view.redraw();
  }

  #up(spot) {
    if (!this.#press) return;
    const { start, dot, kind, dragging } = this.#press;
    if (kind === 'part' && dragging) return this.finishPart(start, spot);
    if (kind === 'dot' && dot && dragging) this.edits.moveDot(dot, this.view.pointAt(spot));
    else if (!dragging && (kind === 'dot' || kind === 'ground')) this.#click(start);
    this.#press = this.view.dragged = null;
    this.edits.render();
  }
}

const spotOf = (event) => [event.offsetX, event.offsetY];

const shifted = (spot, direction, step) => spot.map((value, axis) => value + step * direction[axis]);
