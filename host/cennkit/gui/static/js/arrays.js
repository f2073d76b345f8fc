// The three grids, and the line of words under each.

import { $, chosen, say, sentence, signed } from "./dom.js";
import { Grid } from "./grid.js";

function status(id, text, tone = "") {
  say($(id), text);
  $(id).className = `status ${tone}`;
}

function idealStatus({ ideal, edited, blocked, started, running }) {
  if (blocked) return ["Waiting for a valid value", "caution"];
  if (!started) return ["The initial state; draw to change it"];
  const motion = ideal.final ? "Output final" : running ? "Running" : "Paused";
  return [edited ? `${motion}, after an edit in mid-run` : motion];
}

function dieStatus({ die, report, compiling, blocked }) {
  if (compiling) return ["Compiling…"];
  if (!die || blocked) return [""];
  const { wrong, problem } = report;
  if (problem && die.final) return [sentence(problem), "caution"];
  const verdict = wrong && `${wrong.length || "no"} wrong pixel${wrong.length === 1 ? "" : "s"}`;
  if (die.final) return wrong.length ? [`× ${verdict}`, "caution"] : ["✓ No wrong pixels", "good"];
  return [sentence(die.caption || (verdict ? `will end with ${verdict}` : ""))];
}

export class Arrays {
  #pointed = null;

  /** `painters` has `isBlack` and `paint` for each of the input, the ideal array and the die. */
  constructor(catalogue, { images, run, scope }, painters) {
    Object.assign(this, { images, run, scope });
    const shared = {
      probe: (cell) => scope.toggle(cell),
      point: (cell) => {
        this.#pointed = cell;
        this.#readOut();
      },
    };
    this.grids = Object.fromEntries(
      Object.entries(painters).map(([id, own]) => [
        id,
        new Grid($(id), catalogue, { ...own, ...shared }),
      ]),
    );
    const key = new ImageData(
      Uint8ClampedArray.from(catalogue.palette.flatMap((rgb) => [...rgb, 255])),
      catalogue.palette.length,
    );
    $("key").width = key.width;
    $("key").getContext("2d").putImageData(key, 0, 0);
  }

  draw() {
    const {
      run,
      images: { rows, cols, input },
    } = this;
    const scene = { rows, cols, probes: this.scope.probes };
    const view = chosen("view");
    this.grids.input.show({ ...scene, cells: input });
    if (this.#fits(run.ideal)) this.grids.ideal.show({ ...scene, cells: run.ideal[view] });
    if (this.#fits(run.die)) {
      const { chip, origin, wrong } = run.report;
      const marked = run.die.final && !run.compiling ? wrong : null;
      this.grids.die.show({ ...scene, cells: run.die[view], chip, origin, wrong: marked });
    }
    say($("chips"), run.report ? `${run.report.chips.join(" × ")} chips` : "");
    $("refusal").hidden = !run.refusal;
    say($("refusal"), sentence(run.refusal));
    $("ideal").parentElement.classList.toggle("stale", run.blocked);
    $("die").parentElement.classList.toggle("stale", run.blocked || run.compiling);
    if (run.ideal) status("ideal-status", ...idealStatus(run));
    status("die-status", ...dieStatus(run));
    // Under a running network the values would drown a screen reader.
    $("readout").ariaLive = run.running ? "off" : "polite";
    this.#readOut();
  }

  #fits(array) {
    return array?.state.length === this.images.input.length;
  }

  #readOut() {
    if (!this.#pointed) return say($("readout"), "Click or drag to draw");
    const [row, col] = this.#pointed;
    const { ideal, die } = this.run;
    const values = [
      ["u", this.images.input],
      ["x", ideal?.state],
      ["die", die?.state],
    ]
      .map(([name, cells]) => [name, cells?.[row * this.images.cols + col]])
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name} ${signed(value, 2)}`);
    say($("readout"), [`Cell ${row}, ${col}`, ...values].join(" · "));
  }
}
