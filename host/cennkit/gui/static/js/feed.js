// One array's frames, fetched a little ahead of the clock.

import { unpack } from "./api.js";

const AHEAD_SECONDS = 0.15;
const FRAMES_A_SECOND = 60;
const SMOOTH = 0.2; // In τ. Frames further apart than this make the oscilloscope's traces angular.

/** A frame with its images as numbers. Most outputs are never looked at, and so stay packed. */
export function opened({ state, output, ...frame }) {
  let cells;
  return {
    ...frame,
    state: unpack(state),
    get output() {
      return (cells ??= unpack(output));
    },
  };
}

export class Feed {
  #queue = [];
  #fetching = false;

  /** `request(last, moments)` gives the frames that follow `last`. Times are the array's own. */
  constructor(first, request) {
    this.last = first;
    this.request = request;
  }

  async fetch(moments) {
    this.#fetching = true;
    const frames = (await this.request(this.last, moments)).map(opened);
    this.#queue.push(...frames);
    this.last = frames.at(-1) ?? this.last;
    this.#fetching = false;
  }

  /** Fetches more if what is left after `clock` is running out, at `speed` τ a second. */
  async topUp(clock, speed) {
    const ahead = AHEAD_SECONDS * speed;
    if (this.#fetching || this.last.clock > clock + ahead) return;
    const shown = speed / FRAMES_A_SECOND;
    const spacing = Math.min(shown, Math.max(SMOOTH, shown / 3));
    await this.fetch(
      Array.from(
        { length: Math.ceil(ahead / spacing) },
        (_, k) => this.last.clock + (k + 1) * spacing,
      ),
    );
  }

  /** Removes and returns the frames that are due. */
  take(clock) {
    const later = this.#queue.findIndex((frame) => frame.clock > clock + 1e-9);
    return this.#queue.splice(0, later < 0 ? Infinity : later);
  }
}
