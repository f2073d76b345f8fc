// The oscilloscope. It keeps every cell's past, so a probe shows the run from its start.

import { $, element, signed, themed } from "./dom.js";

const COLOURS = ["#1d5fc2", "#12966b", "#b03fc0", "#b58a00", "#0e9bb5"];
const MOST_SAMPLES = 2000;
const MOST_VALUES = 8e6;

/** The least of 1, 2, 5, 10, 20 … that is not below `value`. */
function round(value) {
  const decade = 10 ** Math.floor(Math.log10(value));
  return decade * [1, 2, 5, 10].find((factor) => decade * factor >= value);
}

export class Scope {
  probes = [];
  #past = { ideal: [], die: [] };
  #cols = 1;
  #size = { width: 0, height: 0 };

  constructor(changed) {
    this.changed = changed;
    this.style = { line: themed("--line"), wash: themed("--wash"), muted: themed("--muted") };
    new ResizeObserver(
      ([
        {
          contentRect: { width, height },
        },
      ]) => {
        this.#size = { width, height };
        Object.assign($("scope"), {
          width: width * devicePixelRatio,
          height: height * devicePixelRatio,
        });
        this.draw();
      },
    ).observe($("scope").parentElement);
  }

  setProbes(cells) {
    this.probes = cells.map((cell, k) => ({ cell, colour: COLOURS[k] }));
    this.#list();
  }

  /** Adds or removes a probe. One too many replaces the oldest. */
  toggle(cell) {
    const others = this.probes.filter((probe) => String(probe.cell) !== String(cell));
    if (others.length === this.probes.length) {
      if (others.length === COLOURS.length) others.shift();
      others.push({
        cell,
        colour: COLOURS.find((c) => !others.some(({ colour }) => colour === c)),
      });
    }
    this.probes = others;
    this.#list();
  }

  resize(rows, cols) {
    this.#cols = cols;
    this.#past = { ideal: [], die: [] };
    this.probes = this.probes.filter(({ cell }) => cell[0] < rows && cell[1] < cols);
    this.#list();
  }

  forget(array) {
    this.#past[array] = [];
  }

  record(array, time, state) {
    const past = this.#past[array];
    if (past.at(-1)?.time === time) past.pop();
    past.push({ time, state });
    if (past.length > Math.min(MOST_SAMPLES, MOST_VALUES / state.length)) {
      this.#past[array] = past.filter((_, k) => k % 2 === 0);
    }
  }

  #list() {
    const buttons = this.probes.map(({ cell, colour }) => {
      const ariaLabel = `Remove the probe at row ${cell[0]}, column ${cell[1]}`;
      const button = element(
        "button",
        { ariaLabel, onclick: () => this.toggle(cell) },
        cell.join(", "),
      );
      button.style.setProperty("--probe", colour);
      return button;
    });
    const hint = buttons.length < 4 ? [element("span", {}, "Shift-click a cell to probe it")] : [];
    $("probes").replaceChildren(...buttons, ...hint);
    this.changed();
  }

  draw() {
    const { width, height } = this.#size;
    const pen = $("scope").getContext("2d");
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);

    const traces = this.probes.flatMap(({ cell, colour }) =>
      Object.entries(this.#past).map(([array, past]) => ({
        colour,
        dashes: array === "die" ? [4, 3] : [],
        points: past.map(({ time, state }) => [time, state[cell[0] * this.#cols + cell[1]]]),
      })),
    );
    const points = traces.flatMap((trace) => trace.points);
    const last = points.reduce((most, [time]) => Math.max(most, time), 5);
    const tick = round(last / 6);
    const end = Math.ceil(last / tick) * tick;
    const top = Math.ceil(
      points.reduce((most, [, state]) => Math.max(most, Math.abs(state)), 3) - 0.01,
    );
    const x = (time) => 26 + (time / end) * (width - 44);
    const y = (state) => 6 + ((top - state) / (2 * top)) * (height - 24);

    this.#axes(pen, x, y, { end, tick, top });
    for (const { colour, dashes, points } of traces) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1.6, lineJoin: "round" });
      pen.setLineDash(dashes);
      pen.beginPath();
      let drawn = -1;
      for (const [time, state] of points) {
        if (x(time) >= drawn + 0.5) pen.lineTo((drawn = x(time)), y(state));
      }
      if (points.length === 1) pen.arc(x(points[0][0]), y(points[0][1]), 1.5, 0, 7);
      pen.stroke();
    }
  }

  #axes(pen, x, y, { end, tick, top }) {
    const { line, wash, muted } = this.style;
    const draw = (colour, ...box) =>
      Object.assign(pen, { fillStyle: colour }).fillRect(...box.map(Math.round));
    const write = (...text) => Object.assign(pen, { fillStyle: muted }).fillText(...text);
    draw(wash, x(0), y(1), x(end) - x(0), y(-1) - y(1));
    Object.assign(pen, {
      font: "11px system-ui, sans-serif",
      textAlign: "right",
      textBaseline: "middle",
    });
    for (const state of y(-1) - y(1) > 11 ? [-top, -1, 1, top] : [-top, 0, top]) {
      draw(line, x(0), y(state), x(end) - x(0), 1);
      write(signed(state, 0), x(0) - 5, y(state));
    }
    pen.textAlign = "center";
    for (let time = 0; time <= end; time += tick) {
      draw(line, x(time), y(top), 1, y(-top) - y(top));
      write(time === end ? `${time} τ` : time, x(time), y(-top) + 11);
    }
  }
}
