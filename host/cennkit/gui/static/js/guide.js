// The guided demonstrations: a sentence or two for each step, and the scene that goes with it.

import { $, say } from "./dom.js";

export class Guide {
  #step = 0;
  #hint = $("guide-text").textContent;

  constructor(demos, stage) {
    Object.assign(this, { demos, stage });
    $("demo").append(...demos.map(({ title }, k) => new Option(title, k)));
    $("demo").onchange = () => this.#go(0);
    $("guide-back").onclick = () => this.#go(this.#step - 1);
    $("guide-next").onclick = () => this.#go(this.#step + 1);
  }

  #go(step) {
    const steps = this.demos[$("demo").value]?.steps ?? [];
    const scene = steps[(this.#step = step)];
    $("guide-steps").hidden = !scene;
    $("demo").parentElement.classList.toggle("active", Boolean(scene));
    say($("guide-text"), scene?.text ?? this.#hint);
    if (!scene) {
      $("demo").value = "";
      return $("demo").focus();
    }
    say($("guide-count"), `${step + 1} of ${steps.length}`);
    say($("guide-next"), step + 1 < steps.length ? "Next" : "Done");
    $("guide-back").disabled = step === 0;
    this.stage(scene);
  }
}
