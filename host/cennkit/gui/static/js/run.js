// The clock, and the two arrays that follow it. The server's solver makes every frame.

import { ask, Latest, pack } from "./api.js";
import { Feed, opened } from "./feed.js";

const LONGEST_FRAME_MS = 100;
const PATIENCE_MS = 700; // How long the ideal array waits, so as to start together with the die.

export class Run {
  running = false;
  finished = false;
  /** Whether a bad field keeps the run from going on. */
  blocked = true;

  /** The frames on show; null where there is none. */
  ideal = null;
  die = null;
  x0 = null;
  /** Whether the ideal array has been drawn on since its start. */
  edited = false;

  compiling = false;
  /** The die's program and wrong pixels, or null and the reason in `refusal`. */
  report = null;
  refusal = "";

  #form = null;
  #clock = 0;
  #dieStart = 0;
  #finalSince = null;
  #feeds = {};
  #restarting = false;
  #steps = 0;
  #pumping = false;
  #compileBegan = 0;
  #compiler = new Latest("compile", (report, error) => this.#compiled(report, error));

  /** `page` has `speed()` in τ a second, `changed()`, `checked(messages)` and `failed(error)`. */
  constructor(page, scope, afterglow) {
    Object.assign(this, { page, scope, afterglow });
  }

  get started() {
    return this.#clock > 0;
  }

  play(running) {
    if (running && this.finished) this.restart(this.#form);
    this.running = running;
    this.#wake();
  }

  step() {
    this.running = this.finished = false;
    this.#steps += 1;
    this.#wake();
  }

  /** Both arrays go back to time 0, with this form. */
  restart(form) {
    this.#form = form;
    this.#restarting = true;
    this.finished = false;
    this.#clock = this.#steps = 0;
    this.#compiler.cancel();
    this.#wake();
  }

  /** The ideal array goes on with this form. A die cannot, so it starts again. */
  amend(form) {
    if (this.blocked || this.#restarting || !this.started) return this.restart(form);
    const redrawn = form.input !== this.#form.input;
    this.#form = form;
    if (redrawn) this.#disturb(this.ideal);
    this.#compile();
  }

  /** Sets states of the ideal array in mid-run. */
  poke(indices, value) {
    const [state, output] = [this.ideal.state.slice(), this.ideal.output.slice()];
    for (const index of indices) state[index] = output[index] = value;
    this.#disturb({ ...this.ideal, state, output });
    this.running ||= this.finished;
    this.finished = false;
    this.#wake();
  }

  /** Drops the frames that were fetched ahead, as they no longer suit the speed or the state. */
  refetch() {
    this.#feeds = {};
  }

  #disturb(frame) {
    this.ideal = { ...frame, final: false };
    this.edited = true;
    this.#finalSince = null;
    delete this.#feeds.ideal;
  }

  #compile() {
    this.compiling = true;
    this.#compileBegan = performance.now();
    this.scope.forget("die");
    this.#compiler.ask(this.#form);
    this.page.changed();
  }

  #compiled(report, error) {
    Object.assign(this, { compiling: false, report, refusal: "", die: null });
    this.#dieStart = this.#clock;
    delete this.#feeds.die;
    if (report) this.#showDie(opened(report.frame));
    else if (error.blamesFields) this.#block(error);
    else if (error.status === 422) this.refusal = error.message;
    else this.#fail(error);
    this.page.changed();
  }

  #block({ fields }) {
    Object.assign(this, { blocked: true, compiling: false });
    this.page.checked(fields);
  }

  #fail(error) {
    this.refetch();
    if (error.blamesFields) return this.#block(error);
    if (error.status === 410) return this.#compile();
    this.running = false;
    this.page.failed(error);
  }

  async #wake() {
    this.page.changed();
    if (this.#pumping) return;
    this.#pumping = true;
    let before = performance.now();
    while (this.#restarting || (!this.blocked && (this.running || this.#steps))) {
      const now = performance.now();
      const waiting = !this.started && this.compiling && now - this.#compileBegan < PATIENCE_MS;
      if (this.#restarting) {
        await this.#begin().catch((error) => this.#restarting || this.#fail(error));
      } else if (this.#steps && !waiting) {
        await this.#takeStep().catch((error) => this.#fail(error));
      } else {
        if (!waiting) this.#flow(Math.min(now - before, LONGEST_FRAME_MS) / 1000);
        await new Promise(requestAnimationFrame);
      }
      before = now;
    }
    this.#pumping = false;
    this.page.changed();
  }

  async #begin() {
    this.#restarting = false;
    const [frame] = await ask("ideal", { form: this.#form, moments: [0] });
    if (this.#restarting) return;
    this.blocked = this.edited = false;
    this.#finalSince = null;
    this.refetch();
    this.scope.forget("ideal");
    this.#showIdeal(opened(frame));
    this.x0 = this.ideal.state;
    this.page.checked({});
    this.#compile();
  }

  /** The arrays that are in motion, each with the clock's reading at its own time 0. */
  #moving() {
    this.#feeds.ideal ??= new Feed(this.ideal, ({ state, time }, moments) =>
      ask("ideal", { form: this.#form, state: pack(state), time, moments }),
    );
    const ideal = { feed: this.#feeds.ideal, start: 0, show: (frame) => this.#showIdeal(frame) };
    if (this.compiling || !this.die || this.die.final) return [ideal];
    const { die } = this.report;
    const feed = (this.#feeds.die ??= new Feed(this.die, async ({ final }, moments) =>
      final ? [] : ask("die", { die, moments }),
    ));
    return [
      ideal,
      {
        feed,
        start: this.#dieStart,
        show: (frame) => this.#showDie(frame),
        ended: feed.last.final,
      },
    ];
  }

  #flow(seconds) {
    const speed = this.page.speed();
    for (const { feed, start } of this.#moving()) {
      feed.topUp(this.#clock - start, speed).catch((error) => {
        if (Object.values(this.#feeds).includes(feed)) this.#fail(error);
      });
    }
    this.#goTo(this.#clock + seconds * speed);
  }

  async #takeStep() {
    this.#steps -= 1;
    this.refetch();
    const clock = this.ideal.time + this.ideal.step;
    await Promise.all(this.#moving().map(({ feed, start }) => feed.fetch([clock - start])));
    if (!this.#restarting) this.#goTo(clock);
  }

  /** The clock never runs ahead of the frames that have come. */
  #goTo(clock) {
    const moving = this.#moving();
    const fetched = moving.map(({ feed, start, ended }) =>
      ended ? Infinity : start + feed.last.clock,
    );
    this.#clock = Math.max(this.#clock, Math.min(clock, ...fetched));
    for (const { feed, start, show } of moving) feed.take(this.#clock - start).forEach(show);
    const rested = this.#finalSince !== null && this.#clock >= this.#finalSince + this.afterglow;
    if (rested && !this.compiling && (this.die?.final ?? true)) {
      Object.assign(this, { running: false, finished: true });
    }
  }

  #showIdeal(frame) {
    this.ideal = frame;
    this.#finalSince = frame.final ? (this.#finalSince ?? frame.time) : null;
    this.scope.record("ideal", frame.time, frame.state);
    this.page.changed();
  }

  #showDie(frame) {
    this.die = frame;
    this.scope.record("die", this.#dieStart + frame.time, frame.state);
    this.page.changed();
  }
}
