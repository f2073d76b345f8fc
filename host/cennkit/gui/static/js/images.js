// The input and the drawn initial state: where they come from, and how they are saved.

import { ask, pack, Refusal, send, unpack } from "./api.js";
import { $, element } from "./dom.js";
import { complain } from "./fields.js";

export async function download(name, path, value) {
  const href = URL.createObjectURL(await (await send(path, JSON.stringify(value))).blob());
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Runs `work`, and puts the server's refusal, if any, beside the control. */
async function beside(id, work) {
  try {
    complain(id, null);
    await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    complain(id, error.fields[id] ?? error.message);
  }
}

export class Images {
  rows = 0;
  cols = 0;
  input = new Float32Array();
  /** Until something is drawn or loaded, a drawn state is the input. */
  drawn = null;

  /** `page` has `resized()`, `replaced()` and `stateLoaded()`. */
  constructor(patterns, page) {
    this.page = page;
    $("pattern").append(...patterns.map((name) => new Option(name)));
    $("pattern").onchange = async () => {
      await this.choose($("pattern").value, this.size);
      page.replaced();
    };
    $("size").onchange = () => beside("size", () => this.#resize($("size").value));
    this.#loadWith("load-input", (answer) => {
      this.#take(answer);
      $("pattern").value = "";
      page.replaced();
    });
    this.#loadWith("load-state", ({ image, size }) => {
      if (size !== this.size) {
        return complain("load-state", `the image is ${size}, but the array is ${this.size}`);
      }
      this.drawn = unpack(image);
      page.stateLoaded();
    });
  }

  get size() {
    return `${this.rows}x${this.cols}`;
  }

  async choose(name, size) {
    this.#take(await ask("pattern", { name, size }));
    $("pattern").value = name;
  }

  paintInput(indices, value) {
    this.input = this.input.slice();
    for (const index of indices) this.input[index] = value;
    $("pattern").value = "";
  }

  save(name, cells) {
    return download(`${name}.png`, "save-image", { image: pack(cells), size: this.size });
  }

  /** A pattern is made again at the new size. The user's own image keeps its top left. */
  async #resize(size) {
    const name = $("pattern").value;
    const answer = await ask("pattern", { name: name || "white", size });
    const own = this.#take(answer);
    if (!name) this.input = own;
    this.page.replaced();
  }

  /** Returns the former input, cut or padded to the new size. */
  #take({ image, size }) {
    const { rows, cols, input, drawn } = this;
    [this.rows, this.cols] = size.split("x").map(Number);
    this.input = unpack(image);
    const refit = (cells) =>
      this.input.map((_, index) => {
        const [row, col] = [Math.floor(index / this.cols), index % this.cols];
        return row < rows && col < cols ? cells[row * cols + col] : -1;
      });
    this.drawn = drawn && refit(drawn);
    $("size").value = size;
    complain("size", null);
    if (rows !== this.rows || cols !== this.cols) this.page.resized();
    return refit(input);
  }

  #loadWith(id, take) {
    $(id).onblur = () => complain(id, null);
    $(id).onclick = () => {
      $("file").value = "";
      $("file").onchange = () =>
        beside(id, async () => {
          const [file] = $("file").files;
          take(await (await send(`load?name=${encodeURIComponent(file.name)}`, file)).json());
        });
      $("file").click();
    };
  }
}
