// A walk as a list of visits, and the edits that turn one list into another.
// An edit gives the visits that a stretch of frames now has, and calls those frames by name. So
// it means the same whenever it is applied, and however often.

/**
 * A visit lasts until the next one starts. The first starts at frame 0.
 * @typedef {{ start: number, category: string, area: string }} Visit
 * @typedef {{ visits: [first: string, category: string, area: string][], last: string }} Edit
 */

/** @type {(visits: Visit[], frame: number) => Visit} */
export const visitAt = (visits, frame) => visits.findLast(({ start }) => start <= frame) ?? visits[0];

/** @param {Visit[]} visits */
const sorted = (visits) => visits.sort((one, other) => one.start - other.start);

/** @type {(one?: Visit, other?: Visit) => boolean} */
const same = (one, other) =>
  one?.start === other?.start && one?.category === other?.category && one?.area === other?.area;

/**
 * Start a new visit at each of these frames. Both sides of a cut keep the name.
 * @type {(visits: Visit[], frames: number[]) => Visit[]}
 */
export function withCuts(visits, frames) {
  const added = frames.filter((frame) => visitAt(visits, frame).start !== frame);
  return sorted([...visits, ...added.map((start) => ({ ...visitAt(visits, start), start }))]);
}

/** @type {(visits: Visit[], frame: number, fields: Partial<Visit>) => Visit[]} */
export function changed(visits, frame, fields) {
  const wanted = visitAt(visits, frame);
  return visits.map((visit) => (visit === wanted ? { ...visit, ...fields } : visit));
}

/**
 * Join a frame's visit to the one before, whose name holds if it has one.
 * @type {(visits: Visit[], frame: number) => Visit[]}
 */
export function joined(visits, frame) {
  const later = visitAt(visits, frame);
  if (!later.start) return visits;
  const rest = visits.filter((visit) => visit !== later);
  const { category, area } = later;
  return visitAt(rest, frame).category ? rest : changed(rest, frame, { category, area });
}

/** The frames of one run of the server. Visits hold their indices, and edits their names. */
export class Frames {
  /** @param {string[]} names */
  constructor(names) {
    this.names = names;
    this.indices = new Map(names.map((name, index) => [name, index]));
  }

  /**
   * The edit of the shortest stretch that turns `before` into `after`, or null if they are equal.
   * @param {Visit[]} before
   * @param {Visit[]} after
   * @returns {Edit | null}
   */
  difference(before, after) {
    const differing = (ones, others) => ones.filter((visit) => !same(visit, visitAt(others, visit.start)));
    const starts = [...differing(before, after), ...differing(after, before)].map(({ start }) => start);
    if (!starts.length) return null;
    const first = visitAt(after, Math.min(...starts)).start;
    const end = after.find(({ start }) => start > Math.max(...starts))?.start ?? this.names.length;
    const inside = after.filter(({ start }) => start >= first && start < end);
    return {
      visits: inside.map(({ start, category, area }) => [this.names[start], category, area]),
      last: this.names[end - 1],
    };
  }

  /**
   * The first frame of an edit and the one after its last, or null if the input has lost one.
   * @param {Edit} edit
   */
  stretch({ visits, last }) {
    const found = [...visits.map(([first]) => first), last].map((name) => this.indices.get(name) ?? NaN);
    return found.some(Number.isNaN) ? null : [found[0], found[visits.length] + 1];
  }

  /**
   * @param {Visit[]} visits
   * @param {Edit} edit
   * @returns {Visit[]}
   */
  applied(visits, edit) {
    const stretch = this.stretch(edit);
    if (!stretch) return visits;
    const [first, end] = stretch;
    const kept = withCuts(visits, end < this.names.length ? [end] : []);
    return sorted([
      ...kept.filter(({ start }) => start < first || start >= end),
      ...edit.visits.map(([name, category, area]) => ({ start: this.indices.get(name) ?? 0, category, area })),
    ]);
  }
}
