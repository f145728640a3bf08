// A frame's dots and notes, and what an edit does to them.

/**
 * A dot is known by its x, y and class. A ring, which the model proposes, also has a width.
 * @typedef {[x: number, y: number, label: string, width?: number]} Dot
 * @typedef {object} Frame
 * @property {string} name
 * @property {Dot[]} dots
 * @property {string[]} finished The classes whose dots are complete.
 * @property {number[]} part The only rectangle that is labelled, or [] for the whole frame.
 * @property {string} suggestedBy The model that finished those classes, if no person did.
 * @typedef {object} Change
 * @property {Dot[]} [add]
 * @property {Dot[]} [remove]
 * @property {Record<string, boolean>} [finished]
 * @property {number[]} [part]
 * @property {string} [suggested_by]
 */

/** They differ in lightness as well as in hue, for the sake of colour-blind users. */
const COLOURS = ['#2bffb1', '#ff5ad9', '#ffd52e', '#4db8ff', '#ff7a3d', '#ffffff', '#a98bff', '#b4f03c', '#ff9fae'];

/** @type {(position: number) => string} */
export const colourOf = (position) => COLOURS[position] ?? `hsl(${(137.5 * position) % 360} 90% 70%)`;

/** @type {(dot: Dot) => string} */
export const keyOf = ([x, y, label]) => `${x} ${y} ${label}`;

/** @type {(dot: Dot, part: number[]) => boolean} */
export const inside = ([x, y], part) =>
  !part.length || (x >= part[0] && y >= part[1] && x <= part[2] && y <= part[3]);

/** @type {(dots: Dot[], label: string, part?: number[]) => Dot[]} */
export const ofClass = (dots, label, part = []) => dots.filter((dot) => dot[2] === label && inside(dot, part));

/**
 * Whether a person has finished this class.
 * @type {(frame: { finished: string[], suggestedBy: string }, label: string) => boolean}
 */
export const isDone = (frame, label) => frame.finished.includes(label) && !frame.suggestedBy;

/** @type {(labels: string[], done: boolean) => Record<string, boolean>} */
export const marked = (labels, done) => Object.fromEntries(labels.map((label) => [label, done]));

/** @type {(frame: Frame, change: Change) => Frame} */
export function applied(frame, { add = [], remove = [], finished = {}, part, suggested_by }) {
  const replaced = new Set([...add, ...remove].map(keyOf));
  const states = Object.entries({ ...marked(frame.finished, true), ...finished });
  return {
    name: frame.name,
    dots: [...frame.dots.filter((dot) => !replaced.has(keyOf(dot))), ...add],
    finished: states.filter(([, done]) => done).map(([label]) => label),
    part: part ?? frame.part,
    suggestedBy: suggested_by ?? frame.suggestedBy,
  };
}

/**
 * The change that turns one state of a frame into another. It names only what differs.
 * @type {(before: Frame, after: Frame) => Change}
 */
export function difference(before, after) {
  const missing = (ones, others) => {
    const present = new Set(others.dots.map(keyOf));
    return ones.dots.filter((dot) => !present.has(keyOf(dot))).map((dot) => dot.slice(0, 3));
  };
  const moved = String(before.part) !== String(after.part);
  const newly = (ones, others) => ones.finished.filter((label) => moved || !others.finished.includes(label));
  return {
    add: missing(after, before),
    remove: missing(before, after),
    finished: { ...marked(newly(before, after), false), ...marked(newly(after, before), true) },
    part: moved ? after.part : undefined,
    suggested_by: before.suggestedBy === after.suggestedBy ? undefined : after.suggestedBy,
  };
}

/**
 * Leave out the rings that have a dot already: each dot stands for the nearest ring within reach.
 * @type {(rings: Dot[], dots: Dot[]) => Dot[]}
 */
export function withoutDotted(rings, dots) {
  const left = new Set(rings);
  for (const [x, y] of dots) {
    const distance = (ring) => Math.hypot(ring[0] - x, ring[1] - y);
    const near = [...left].filter((ring) => distance(ring) <= (ring[3] ?? 0));
    left.delete(near.sort((one, other) => distance(one) - distance(other))[0]);
  }
  return [...left];
}
