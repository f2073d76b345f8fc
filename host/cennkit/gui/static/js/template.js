// The template editor with its library and figures, and the compiled program beside it.

import { Latest } from "./api.js";
import { $, element, say } from "./dom.js";
import { writeFields } from "./fields.js";

const PLACES = [
  "north-west",
  "north",
  "north-east",
  "west",
  "centre",
  "east",
  "south-west",
  "south",
  "south-east",
];

/** A, B and z, laid out from their 19 entries. */
function matrices(entries) {
  return [
    ["A", 0, 9],
    ["B", 9, 18],
    ["z", 18, 19],
  ].map(([name, from, to]) =>
    element(
      "div",
      { className: "matrix" },
      element("i", {}, name),
      element("div", {}, ...entries.slice(from, to)),
    ),
  );
}

function showFigure(id, { value = "–", note = "" } = {}) {
  say($(id).querySelector("b"), value);
  say($(id).querySelector("span"), note);
  $(id).title = note;
  $(id).classList.remove("stale");
}

export class Editor {
  #figures = new Latest("figures", (figures) => {
    for (const id of ["robustness", "settling"]) showFigure(id, figures?.[id]);
  });

  constructor({ weights, templates }) {
    Object.assign(this, { weights, templates });
    const fields = weights.map((id, k) => {
      const input = element("input", {
        id,
        ariaLabel: id === "z" ? "z" : `${id[0]} ${PLACES[k % 9]}`,
      });
      input.dataset.field = "all";
      return element("div", { className: "field" }, input);
    });
    $("editor").append(...matrices(fields));
    for (const label of new Set(templates.map(({ family }) => family))) {
      const members = templates.filter(({ family }) => family === label);
      $("library").append(
        element("optgroup", { label }, ...members.map(({ name }) => new Option(name))),
      );
    }
  }

  choose(name) {
    writeFields(this.templates.find((template) => template.name === name).fields);
    $("library").value = name;
  }

  /** Names the weights if the library has them, and asks for their figures. */
  describe(form) {
    const matches = ({ fields }) => this.weights.every((id) => fields[id] === form.fields[id]);
    const known = this.templates.filter(matches);
    const template = known.find(({ name }) => name === $("library").value) ?? known[0];
    $("library").value = template?.name ?? "";
    say(
      $("description"),
      template?.description ?? "τ dx/dt = −x + A ∗ y + B ∗ u + z, with north at the top",
    );
    for (const id of this.weights) $(id).classList.toggle("zero", Number(form.fields[id]) === 0);
    for (const id of ["robustness", "settling"]) $(id).classList.add("stale");
    this.#figures.ask(form);
  }
}

/** Shows the pass that the die is in, until the user picks another. */
export class Listing {
  #program;
  #followed;

  draw({ die, report, compiling, blocked }) {
    $("program").classList.toggle("stale", compiling || blocked);
    const program = report?.program;
    if (program === this.#program && die?.pass === this.#followed) return;
    if (program !== this.#program) this.#list(program);
    this.#followed = die?.pass;
    this.#showPass(die?.pass);
  }

  #list(program) {
    this.#program = program;
    const passes = program?.passes ?? [];
    const tabs = passes.map((_, k) => {
      const properties = { type: "radio", name: "pass", ariaLabel: `Pass ${k + 1}` };
      const radio = element("input", { ...properties, onchange: () => this.#showPass(k + 1) });
      return element("label", {}, radio, passes.length > 3 ? `${k + 1}` : `Pass ${k + 1}`);
    });
    $("passes").replaceChildren(...tabs);
    $("passes").hidden = tabs.length < 2;
    const sound = passes.length > 1 ? `in the weakest of ${passes.length} passes` : "in one pass";
    showFigure(
      "compiled",
      program && { value: program.robustness, note: program.warnings[0] ?? sound },
    );
  }

  #showPass(number) {
    const pass = this.#program?.passes[number - 1];
    say($("route"), pass?.route ?? "There is no program for this template and image");
    $("route").title = pass?.route ?? "";
    if (!pass) return $("registers").replaceChildren();
    $("passes").querySelectorAll("input")[number - 1].checked = true;
    const registers = pass.values.map((value, k) =>
      element(
        "div",
        { className: `register ${value === "0" ? "zero" : ""}` },
        value,
        element("code", {}, pass.bits[k]),
      ),
    );
    $("registers").replaceChildren(...matrices(registers));
  }
}
