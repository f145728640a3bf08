// Draws a frame with its density and dots, at any zoom.
// A point is [x, y] in the frame's pixels, with (0, 0) the centre of the top left one.
// A spot is [x, y] in the canvas's CSS pixels.

import { ask } from './connection.js';
import { clamp } from './page.js';

const MAX_SCALE = 40;
const MARGIN = 14;
const CURSOR_MARGIN = 40;

/** @typedef {import('./count_frame.js').Dot} Dot */
/**
 * @typedef {object} Scene
 * @property {{ label: string, colour: string, current: boolean, dots: Dot[], rings: Dot[] }[]} layers
 * @property {Dot[]} targets The dots and rings that a click can hit: those of the current class.
 * @property {Dot[]} unsaved
 * @property {number[]} part
 * @property {boolean} showDots
 * @property {boolean} showDensity
 */

export async function loadPicture(address, signal) {
  const response = await ask(address, { signal });
  const size = response.headers.get('X-Frame-Size')?.split(' ').map(Number);
  return { size, bitmap: await createImageBitmap(await response.blob()) };
}

export class View {
  size = [1, 1];
  scale = 1;
  offset = [0, 0];
  /** @type {ImageBitmap | null} */
  density = null;
  /** @type {number[] | null} A rectangle that is being drawn. */
  draftPart = null;
  /** @type {number[] | null} The mouse's spot, while it is over the canvas. */
  mouse = null;
  /** @type {number[] | null} The point of the keyboard's cursor, until the mouse moves. */
  cursor = null;
  /** @type {Dot | null} */
  dragged = null;
  /** @type {(() => Promise<{ bitmap: ImageBitmap }>) | null} Called once the zoom outgrows the preview. */
  fetchFull = null;
  /** @type {ImageBitmap | null} */
  #preview = null;
  /** @type {ImageBitmap | null} */
  #full = null;
  #fitted = true;
  #queued = false;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {() => Scene} scene
   */
  constructor(canvas, scene) {
    this.canvas = canvas;
    this.scene = scene;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.redraw())).observe(canvas);
  }

  setPicture(picture) {
    for (const bitmap of [this.#preview, this.#full]) bitmap?.close();
    this.#preview = picture?.bitmap ?? null;
    this.#full = null;
    this.size = picture?.size ?? [1, 1];
    this.fit();
    if (this.cursor) this.cursor = this.pointAt(this.spotOf(this.cursor));
  }

  /** Where Space acts: at the keyboard's cursor, or else at the mouse. */
  get spot() {
    return this.cursor ? this.spotOf(this.cursor) : this.mouse;
  }

  get hovered() {
    return this.dragged ?? (this.spot && this.dotAt(this.spot));
  }

  /** Put the keyboard's cursor on a point, and pan if that is needed to show it. */
  placeCursor(point) {
    this.cursor = point;
    const beyond = this.spotOf(point).map((value, axis) =>
      clamp(value, CURSOR_MARGIN, this.extent[axis] - CURSOR_MARGIN) - value);
    if (!this.#fitted) this.pan(beyond);
    this.redraw();
  }

  get extent() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get centre() {
    return this.extent.map((length) => length / 2);
  }

  get #fittingScale() {
    return Math.min(...this.extent.map((length, axis) => (length - 2 * MARGIN) / this.size[axis]));
  }

  spotOf(point) {
    return this.offset.map((offset, axis) => (point[axis] + 0.5) * this.scale + offset);
  }

  /** The nearest point of the frame, with the two decimals that its file keeps. */
  pointAt(spot) {
    return spot.map((value, axis) => {
      const exact = (value - this.offset[axis]) / this.scale - 0.5;
      return Math.round(clamp(exact, 0, this.size[axis] - 1) * 100) / 100;
    });
  }

  covers(spot) {
    const inPixels = spot.map((value, axis) => (value - this.offset[axis]) / this.scale);
    return inPixels.every((value, axis) => value >= 0 && value <= this.size[axis]);
  }

  /** Dots shrink where they are so many that they would hide the picture. */
  dotRadius(number) {
    const spacing = this.scale * Math.sqrt((this.size[0] * this.size[1]) / Math.max(1, number));
    return clamp(spacing / 7, 2.5, 6);
  }

  dotAt(spot) {
    const { targets: dots, showDots } = this.scene();
    const [x, y] = spot.map((value, axis) => (value - this.offset[axis]) / this.scale - 0.5);
    /** @type {Dot | null} */
    let nearest = null;
    let reach = (this.dotRadius(dots.length) + 3) / this.scale;
    for (const dot of showDots ? dots : []) {
      const distance = Math.hypot(dot[0] - x, dot[1] - y);
      if (distance <= reach) [nearest, reach] = [dot, distance];
    }
    return nearest;
  }

  fit() {
    this.scale = this.#fittingScale;
    this.offset = this.centre.map((middle, axis) => middle - (this.size[axis] * this.scale) / 2);
    this.#fitted = true;
    this.redraw();
  }

  zoom(factor, spot = this.centre) {
    const scale = Math.min(this.scale * factor, MAX_SCALE);
    if (scale <= this.#fittingScale) return this.fit();
    this.offset = spot.map((value, axis) => value - ((value - this.offset[axis]) * scale) / this.scale);
    this.scale = scale;
    this.pan([0, 0]);
  }

  /** Any point can be brought to the centre, and no further. */
  pan(shift) {
    this.offset = this.centre.map((middle, axis) =>
      clamp(this.offset[axis] + shift[axis], middle - this.size[axis] * this.scale, middle));
    this.#fitted = false;
    this.redraw();
  }

  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      this.draw();
    });
  }

  draw() {
    const { canvas, context } = this;
    const [width, height] = this.extent.map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    if (!this.#preview) return;
    const scene = this.scene();
    const [left, top] = this.offset;
    const area = /** @type {const} */ ([left, top, this.size[0] * this.scale, this.size[1] * this.scale]);
    context.drawImage(this.#sharpest(this.#preview), ...area);
    if (this.density) {
      context.globalAlpha = 0.65;
      context.drawImage(this.density, ...area);
      context.globalAlpha = 1;
    }
    if (scene.showDots) this.#drawDots(scene);
    this.#drawPart(this.draftPart ?? scene.part, area);
    if (this.cursor) this.#drawCursor(this.spotOf(this.cursor));
  }

  /** @param {ImageBitmap} preview */
  #sharpest(preview) {
    if (preview.width >= this.size[0] * Math.min(1, this.scale * devicePixelRatio)) return preview;
    if (this.#full) return this.#full;
    this.fetchFull?.().then(({ bitmap }) => {
      if (preview !== this.#preview) return bitmap.close();
      this.#full = bitmap;
      this.redraw();
    }, console.warn);
    this.fetchFull = null;
    return preview;
  }

  /**
   * The current class is drawn last and largest.
   * @param {Scene} scene
   */
  #drawDots({ layers, targets, unsaved }) {
    const { hovered } = this;
    const radius = this.dotRadius(targets.length);
    this.#stamp(unsaved, dotStamp(radius + 5, '#ff3b30', true));
    for (const { dots, rings, colour, current } of [...layers].sort((one, other) => +one.current - +other.current)) {
      const size = current ? radius : 0.65 * this.dotRadius(dots.length + rings.length);
      this.#stamp(dots.filter((dot) => dot !== hovered), dotStamp(size, colour, false));
      this.#stamp(rings.filter((ring) => ring !== hovered), dotStamp(size + 1, colour, true));
      if (!current || !hovered) continue;
      const point = this.dragged && this.mouse ? this.pointAt(this.mouse) : hovered;
      this.#stamp([point], dotStamp(radius + 3, colour, rings.includes(hovered)));
    }
  }

  /** Copies of one stamp at whole device pixels are many times faster than circles. */
  #stamp(points, stamp) {
    const { context, canvas, scale, offset: [left, top] } = this;
    const side = stamp.width;
    context.resetTransform();
    for (const point of points) {
      const x = Math.round(((point[0] + 0.5) * scale + left) * devicePixelRatio - side / 2);
      const y = Math.round(((point[1] + 0.5) * scale + top) * devicePixelRatio - side / 2);
      if (x > -side && y > -side && x < canvas.width && y < canvas.height) context.drawImage(stamp, x, y);
    }
    context.scale(devicePixelRatio, devicePixelRatio);
  }

  #drawCursor(spot) {
    const [x, y] = spot;
    const cross = new Path2D(`M${x - 26} ${y}h14m24 0h14M${x} ${y - 26}v14m0 24v14M${x - 1} ${y}h2`);
    for (const [strokeStyle, lineWidth] of [['#000', 5], ['#fff', 2]]) {
      Object.assign(this.context, { strokeStyle, lineWidth, lineCap: 'round' }).stroke(cross);
    }
  }

  /**
   * @param {number[]} part
   * @param {readonly [number, number, number, number]} area
   */
  #drawPart(part, area) {
    if (!part.length) return;
    const { context } = this;
    const [left, top] = this.spotOf(part);
    const [right, bottom] = this.spotOf(part.slice(2));
    const outside = new Path2D();
    outside.rect(...area);
    outside.rect(left, top, right - left, bottom - top);
    Object.assign(context, { fillStyle: '#0d1014b0', strokeStyle: '#fff', lineWidth: 1.5 });
    context.fill(outside, 'evenodd');
    context.strokeRect(left, top, right - left, bottom - top);
  }
}

/** A bright colour, a black line and a white one: one of them stands out on any picture. */
function dotStamp(radius, colour, hollow) {
  const side = 2 * Math.ceil((radius + 4) * devicePixelRatio);
  const stamp = new OffscreenCanvas(side, side);
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (stamp.getContext('2d'));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, side / 2, side / 2);
  context.arc(0, 0, radius, 0, 2 * Math.PI);
  const thickness = Math.min(1, radius / 5);
  const lines = hollow ? [['#000', 5.5], [colour, 2.6]] : [['#fff', 5.5], ['#000', 3.5]];
  for (const [strokeStyle, width] of lines) {
    Object.assign(context, { strokeStyle, lineWidth: width * thickness }).stroke();
  }
  if (!hollow) Object.assign(context, { fillStyle: colour }).fill();
  return stamp.transferToImageBitmap();
}
