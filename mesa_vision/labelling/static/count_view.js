// Draws a frame with its density and dots, at any zoom.
// A point is [x, y] in the frame's pixels, with (0, 0) the centre of the top left one.
// A spot is [x, y] in the canvas's CSS pixels.

import { ask } from './connection.js';
import { clamp } from './page.js';

const MAX_SCALE = 40;
const MARGIN = 14;

export const inside = ([x, y], part) =>
  !part.length || (x >= part[0] && y >= part[1] && x <= part[2] && y <= part[3]);

export async function loadPicture(address, signal) {
  const response = await ask(address, { signal });
  const size = response.headers.get('X-Frame-Size')?.split(' ').map(Number);
  return { size, bitmap: await createImageBitmap(await response.blob()) };
}

export class View {
  size = null;
  scale = 1;
  offset = [0, 0];
  density = null;
  /** A rectangle that is being drawn. */
  draftPart = null;
  /** The dot under the pointer, and where it is being dragged to. */
  hovered = null;
  draggedTo = null;
  #preview = null;
  #full = null;
  #fetchFull = null;
  #fitted = true;
  #queued = false;

  /** `scene()` gives { dots, part, colour, hollow, showDots, showDensity }. */
  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene, context: canvas.getContext('2d') });
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.redraw())).observe(canvas);
  }

  /** Show a preview at once. `fetchFull()` is called only if the user zooms in beyond it. */
  setPicture(picture, fetchFull) {
    for (const bitmap of [this.#preview, this.#full]) bitmap?.close();
    this.#preview = picture?.bitmap;
    this.size = picture?.size;
    this.#full = this.hovered = null;
    this.#fetchFull = picture && picture.bitmap.width < picture.size[0] ? fetchFull : null;
    this.fit();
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
    return point.map((value, axis) => (value + 0.5) * this.scale + this.offset[axis]);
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
    return clamp(spacing / 7, 2, 5.5);
  }

  dotAt(spot) {
    const { dots, showDots } = this.scene();
    const [x, y] = spot.map((value, axis) => (value - this.offset[axis]) / this.scale - 0.5);
    let nearest = null;
    let reach = (this.dotRadius(dots.length) + 3) / this.scale;
    for (const dot of showDots ? dots : []) {
      const distance = Math.hypot(dot[0] - x, dot[1] - y);
      if (distance <= reach) [nearest, reach] = [dot, distance];
    }
    return nearest;
  }

  fit() {
    if (this.size) {
      this.scale = this.#fittingScale;
      this.offset = this.centre.map((middle, axis) => middle - (this.size[axis] * this.scale) / 2);
    }
    this.#fitted = true;
    this.redraw();
  }

  zoom(factor, spot = this.centre) {
    if (!this.size) return;
    const scale = Math.min(this.scale * factor, MAX_SCALE);
    if (scale <= this.#fittingScale) return this.fit();
    this.offset = spot.map((value, axis) => value - ((value - this.offset[axis]) * scale) / this.scale);
    this.scale = scale;
    this.pan([0, 0]);
  }

  /** Any point can be brought to the centre, and no further. */
  pan(shift) {
    if (!this.size) return;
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
    context.clearRect(0, 0, ...this.extent);
    if (!this.size) return;
    const scene = this.scene();
    const area = [...this.offset, ...this.size.map((length) => length * this.scale)];
    context.drawImage(this.#sharpest(), ...area);
    if (this.density && scene.showDensity) {
      context.globalAlpha = 0.65;
      context.drawImage(this.density, ...area);
      context.globalAlpha = 1;
    }
    if (scene.showDots) this.#drawDots(scene);
    this.#drawPart(this.draftPart ?? scene.part, area);
  }

  #sharpest() {
    const preview = this.#preview;
    if (this.size[0] * this.scale * devicePixelRatio <= preview.width) return preview;
    this.#fetchFull?.().then(({ bitmap }) => {
      if (preview !== this.#preview) return bitmap.close();
      this.#full = bitmap;
      this.redraw();
    }, console.warn);
    this.#fetchFull = null;
    return this.#full ?? preview;
  }

  #drawDots({ dots, colour, hollow }) {
    const { context, scale, offset: [left, top], extent: [width, height] } = this;
    const radius = this.dotRadius(dots.length);
    const stamp = dotStamp(radius, colour, hollow);
    const half = stamp.width / 2;
    // Copies of one stamp at whole device pixels are many times faster than circles.
    context.resetTransform();
    for (const dot of dots) {
      const x = (dot[0] + 0.5) * scale + left;
      const y = (dot[1] + 0.5) * scale + top;
      if (dot === this.hovered || x < -9 || y < -9 || x > width + 9 || y > height + 9) continue;
      context.drawImage(stamp, Math.round(x * devicePixelRatio - half), Math.round(y * devicePixelRatio - half));
    }
    if (dots.includes(this.hovered) || this.draggedTo) {
      const large = dotStamp(radius + 1.5, '#fff', hollow);
      const spot = this.spotOf(this.draggedTo ?? this.hovered);
      context.drawImage(large, ...spot.map((value) => value * devicePixelRatio - large.width / 2));
    }
    context.scale(devicePixelRatio, devicePixelRatio);
  }

  #drawPart(part, area) {
    if (!part.length) return;
    const { context } = this;
    const [left, top] = this.spotOf(part.slice(0, 2));
    const [right, bottom] = this.spotOf(part.slice(2));
    const outside = new Path2D();
    outside.rect(...area);
    outside.rect(left, top, right - left, bottom - top);
    Object.assign(context, { fillStyle: '#0d1014b0', strokeStyle: '#fff', lineWidth: 1.5 });
    context.fill(outside, 'evenodd');
    context.strokeRect(left, top, right - left, bottom - top);
  }
}

function dotStamp(radius, colour, hollow) {
  const side = 2 * Math.ceil((radius + 2) * devicePixelRatio);
  const stamp = new OffscreenCanvas(side, side);
  const context = stamp.getContext('2d');
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, side / 2, side / 2);
  context.arc(0, 0, radius, 0, 2 * Math.PI);
  Object.assign(context, { strokeStyle: '#000c', lineWidth: hollow ? 4 : 2.5, fillStyle: colour });
  context.stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: 2 });
  if (hollow) context.stroke();
  else context.fill();
  return stamp.transferToImageBitmap();
}
