// Joins the parts of the page: what each control does to the run.

import { ask, pack } from "./api.js";
import { Arrays } from "./arrays.js";
import { $, say, sentence } from "./dom.js";
import { complainOfFields, readFields, writeFields } from "./fields.js";
import { Guide } from "./guide.js";
import { download, Images } from "./images.js";
import { Run } from "./run.js";
import { Scope } from "./scope.js";
import { Editor, Listing } from "./template.js";

const TYPING_MS = 250;

function failed(error) {
  say($("alert"), sentence(error.message));
  $("alert").hidden = false;
}
addEventListener("unhandledrejection", ({ reason }) => failed(reason));

const catalogue = await ask("catalogue");
const speed = () => 10 ** $("speed").value;
const editor = new Editor(catalogue);
const listing = new Listing();
const scope = new Scope(changed);
const run = new Run({ speed, changed, checked, failed }, scope, catalogue.afterglow);
const images = new Images(catalogue.patterns, {
  resized: () => scope.resize(images.rows, images.cols),
  replaced: rerun,
  stateLoaded() {
    writeFields({ state: "image" });
    reset();
  },
});
const arrays = new Arrays(
  catalogue,
  { images, run, scope },
  {
    input: { isBlack: (index) => images.input[index] > 0, paint: paintInput },
    ideal: {
      isBlack: (index) => run.ideal.state[index] > 0,
      paint: (...stroke) => (run.started ? run.poke(...stroke) : paintStart(...stroke)),
    },
    die: { isBlack: (index) => run.x0[index] > 0, paint: paintStart },
  },
);
new Guide(catalogue.demos, async (scene) => {
  await stage(scene);
  run.play(true);
});

function form() {
  const drawn = pack(images.drawn ?? images.input);
  return { fields: { ...readFields(), size: images.size }, input: pack(images.input), drawn };
}

function checked(messages) {
  $("alert").hidden = true;
  complainOfFields(messages);
}

function restart() {
  const now = form();
  editor.describe(now);
  run.restart(now);
}

function reset() {
  run.play(false);
  restart();
}

/** After a change of settings, a run that had finished is shown again. */
function rerun() {
  const again = run.finished;
  restart();
  if (again) run.play(true);
}

function changeDie() {
  if (run.finished) rerun();
  else run.amend(form());
}

function paintInput(indices, value) {
  images.paintInput(indices, value);
  if (run.finished) return restart();
  const now = form();
  editor.describe(now);
  run.amend(now);
}

function paintStart(indices, value) {
  if (run.x0.length !== images.input.length) return;
  images.drawn = run.x0 = run.x0.slice();
  for (const index of indices) images.drawn[index] = value;
  writeFields({ state: "image" });
  restart();
}

async function stage({ fields, pattern, probes, speed }) {
  await images.choose(pattern, fields.size);
  writeFields(fields);
  scope.setProbes(probes);
  $("speed").value = Math.log10(speed);
  restart();
}

let drawing = false;

function changed() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    if (images.rows) draw();
  });
}

function draw() {
  say($("run"), run.running ? "Pause" : run.finished ? "Run again" : "Run");
  for (const id of ["run", "step", "reset", "save-ideal", "save-template"])
    $(id).disabled = run.blocked;
  $("save-die").disabled = run.blocked || run.compiling || !run.die;
  say($("clock"), `t = ${(run.ideal?.time ?? 0).toFixed(2)} τ`);
  const pace = `${Number(speed().toPrecision(2))} τ/s`;
  say($("speed-value"), ($("speed").ariaValueText = pace));
  say($("mismatch-value"), `× ${Number($("mismatch").value).toFixed(2)}`);
  arrays.draw();
  listing.draw(run);
  scope.draw();
}

let typing;
document.addEventListener("input", ({ target }) => {
  changed();
  if (!target.dataset.field) return;
  const apply = target.dataset.field === "die" ? changeDie : rerun;
  if (target.type !== "text") return apply();
  // One timer serves all fields, so a change to the network outranks a later one to the die.
  clearTimeout(typing?.timer);
  const due = typing?.due === rerun ? rerun : apply;
  typing = { due, timer: setTimeout(() => ((typing = null), due()), TYPING_MS) };
});

/** Moves a seed on by one. */
function next(id) {
  $(id).value = /^\d+$/.test($(id).value) ? BigInt($(id).value) + 1n : 0;
}

$("run").onclick = () => run.play(!run.running);
$("speed").oninput = () => run.refetch();
$("step").onclick = () => run.step();
$("reset").onclick = reset;
$("new-die").onclick = () => (next("seed"), changeDie());
$("redraw").onclick = () => (next("draw"), rerun());
$("library").onchange = () => (editor.choose($("library").value), rerun());
$("save-input").onclick = () => images.save("input", images.input);
$("save-ideal").onclick = () => images.save("ideal", run.ideal.output);
$("save-die").onclick = () => images.save("die", run.die.output);
$("save-template").onclick = () =>
  download(`${$("library").value || "template"}.toml`, "save-template", form());

await stage(catalogue.demos[0].steps[0]);
run.play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
