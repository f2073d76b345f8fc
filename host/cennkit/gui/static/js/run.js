// The clock, and the two arrays that follow it. The server's solver makes every frame.

import { ask, Latest, pack, Refusal, unpack } from "./api.js";

const LONGEST_FRAME_MS = 100;
const PATIENCE_MS = 700; // How long the ideal array waits, so as to start together with the die.

export class Run {
  running = false;
  finished = false;
  clock = 0;
  /** `state`, `output`, `x0`, `time`, `step`, `finalAt` and `edited`; null until it has started. */
  ideal = null;
  /** The compiler's `report`, with `state`, `output`, `pass`, `caption` and `final`; or null. */
  die = null;
  compiling = false;
  refusal = "";
  /** Whether a bad field keeps the run from going on. */
  blocked = true;

  #form = null;
  #restarting = false;
  #steps = 0;
  #edits = new Map();
  #pumping = false;
  #compileBegan = 0;
  #compiler = new Latest("compile", (report, error) => this.#compiled(report, error));

  /** `page` has `speed()` in τ a second, `changed()`, `checked(messages)` and `failed(error)`. */
  constructor(page, scope, afterglow) {
    Object.assign(this, { page, scope, afterglow });
  }

  get started() {
    return this.clock > 0;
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
    this.clock = this.#steps = 0;
    this.#compiler.cancel();
    this.#wake();
  }

  /** The ideal array goes on with this form. A die cannot, so it starts again. */
  amend(form) {
    if (this.blocked || this.#restarting) return this.restart(form);
    if (this.started && form.input !== this.#form.input) this.ideal.edited = true;
    this.#form = form;
    this.ideal.finalAt = null;
    this.#compile();
  }

  /** Sets states of the ideal array in mid-run. */
  poke(indices, value) {
    for (const index of indices) this.#edits.set(index, value);
    Object.assign(this.ideal, { state: this.ideal.state.slice(), edited: true, finalAt: null });
    this.#applyEdits();
    this.running ||= this.finished;
    this.finished = false;
    this.#wake();
  }

  #applyEdits() {
    for (const [index, value] of this.#edits) this.ideal.state[index] = this.ideal.output[index] = value;
  }

  #compile() {
    this.compiling = true;
    this.#compileBegan = performance.now();
    this.#compiler.ask(this.#form);
    this.page.changed();
  }

  #compiled(report, error) {
    this.compiling = false;
    this.scope.forget("die");
    this.die = report && { report, start: this.clock, until: 0 };
    this.refusal = error?.message ?? "";
    if (report) this.#takeDie(report.frame);
    if (error instanceof Refusal) this.page.checked(error.fields);
    else if (error) this.page.failed(error);
    if (Object.keys(error?.fields ?? {}).length) Object.assign(this, { blocked: true, refusal: "" });
    this.page.changed();
  }

  async #wake() {
    this.page.changed();
    if (this.#pumping) return;
    this.#pumping = true;
    try {
      await this.#pump();
    } catch (error) {
      this.running = false;
      this.page.failed(error);
    }
    this.#pumping = false;
    this.page.changed();
  }

  async #pump() {
    let before = performance.now();
    while (this.#restarting || (!this.blocked && (this.running || this.#steps))) {
      const now = performance.now();
      const tick = new Promise(requestAnimationFrame);
      if (this.#restarting) {
        await this.#begin();
      } else if (!this.started && this.compiling && now - this.#compileBegan < PATIENCE_MS) {
        await tick;
      } else if (this.#steps) {
        this.#steps -= 1;
        await this.#advance(this.ideal.time + this.ideal.step);
      } else {
        const seconds = Math.min(now - before, LONGEST_FRAME_MS) / 1000;
        await Promise.all([this.#advance(this.clock + seconds * this.page.speed()), tick]);
      }
      before = now;
      this.page.changed();
    }
  }

  async #begin() {
    this.#restarting = false;
    let frame;
    try {
      frame = await ask("ideal", { form: this.#form });
    } catch (error) {
      this.blocked = true;
      this.compiling = false;
      if (!Object.keys(error.fields ?? {}).length) throw error;
      return this.page.checked(error.fields);
    }
    if (this.#restarting) return;
    this.blocked = false;
    this.#edits.clear();
    this.scope.forget("ideal");
    this.ideal = { edited: false, finalAt: null };
    this.#takeIdeal(frame);
    this.ideal.x0 = this.ideal.state;
    this.page.checked({});
    this.#compile();
  }

  async #advance(until) {
    const { state, time } = this.ideal;
    const form = this.#form;
    this.#edits.clear();
    const die = this.compiling || this.die?.final ? null : this.die;
    if (die) die.until = Math.max(die.until, until - die.start);
    const [idealFrame, dieFrame] = await Promise.all([
      ask("ideal", { form, state: pack(state), time, until }).catch((error) => {
        // A bad field that came in by `amend` is reported by the compiler.
        if (!Object.keys(error.fields ?? {}).length) throw error;
      }),
      die && ask("die", { die: die.report.die, until: die.until }).catch((error) => {
        if (error.status !== 410) throw error;
        this.#compile();
      }),
    ]);
    if (this.#restarting || !idealFrame) return;
    this.clock = idealFrame.clock;
    this.#takeIdeal({ ...idealFrame, final: idealFrame.final && form === this.#form });
    if (dieFrame && die === this.die) this.#takeDie(dieFrame);
    const rested = this.ideal.finalAt !== null && this.clock >= this.ideal.finalAt + this.afterglow;
    if (rested && !this.compiling && (this.die?.final ?? true)) {
      Object.assign(this, { running: false, finished: true });
    }
  }

  #takeIdeal({ samples, output, final, step }) {
    const { ideal } = this;
    for (const { time, state } of samples) {
      Object.assign(ideal, { time, state: unpack(state) });
      this.scope.record("ideal", time, ideal.state);
    }
    const finalAt = final && !this.#edits.size ? (ideal.finalAt ?? ideal.time) : null;
    Object.assign(ideal, { output: unpack(output), step, finalAt });
    // Cells that were drawn while this frame was on its way.
    this.#applyEdits();
  }

  #takeDie({ samples, output, ...progress }) {
    const { die } = this;
    for (const { time, state } of samples) {
      die.state = unpack(state);
      this.scope.record("die", die.start + time, die.state);
    }
    Object.assign(die, progress, { output: unpack(output).map((y) => Math.max(-1, Math.min(y, 1))) });
    if (!die.final || !die.report.output) return;
    // The result is what the driver reads, and the last pass may have written only part of it.
    die.output = unpack(die.report.output);
    die.state = die.state.map((x, index) => (x * die.output[index] > 0 ? x : die.output[index]));
  }
}
