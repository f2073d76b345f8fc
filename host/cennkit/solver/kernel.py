"""Heun's method on tiles of 4 × 16 cells, skipping the tiles in which no output can change.

Step n is stage 2n, which finds each cell's target w = A⊛g(y) + bias and predicts the outputs, and
stage 2n + 1, which corrects. A stage reads one plane of signals and writes the other.

A tile sleeps while all its cells are held in saturation or at rest, and no signal that they see
changes. Their targets are then constant, so the states that they missed follow in closed form.
Whether a tile sleeps depends only on the stage before, never on how the work was divided.
"""

from typing import Any

import numpy as np
from numba import njit

from cennkit.model.image import Floats
from cennkit.solver.layout import Cells, Law
from cennkit.solver.simd import (
    CELLS,
    HEIGHT,
    WIDTH,
    flip,
    fma,
    least,
    load,
    load_three,
    lowest_bit,
    magnitude,
    maximum,
    minimum,
    store,
    where,
)

NEVER = 1 << 60
NONE, ONE, ALL = np.uint64(0), np.uint64(1), ~np.uint64(0)
LAST = np.uint64(63)
ABOVE, BESIDE, BELOW = range(3)

_index = np.uint64
"""An unsigned index spares numba the test for a negative one."""


def _inline(function: Any) -> Any:
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(forceinline=True, error_model="numpy", **options)(function)  # type: ignore[call-overload]


def _entry(function: Any) -> Any:
    return njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function)  # type: ignore[call-overload]


@_inline
def _field(values: Floats, at: int) -> Any:
    return load(values, at if len(values) > CELLS else 0, WIDTH)


@_inline
def _clip(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


@_inline
def _limit(law: Law, x: Any) -> Any:
    return _clip(x, law.floor, law.ceiling) if law.ceiling < np.inf else x


@_inline
def _predict(law: Law, x: Any, w: Any, rate: Any) -> Any:
    """Euler's step, in the form that lands exactly on w when h = τ."""
    return _limit(law, fma(rate - 1.0, w - x, w))


@_inline
def _relax(cells: Cells, law: Law, tile: int, steps: int) -> Any:
    """The state and target of a tile that has slept for `steps`."""
    at = tile * CELLS
    x, w = load(cells.state, at, WIDTH), load(cells.target, at, WIDTH)
    rate = _field(cells.rate, at)
    gap, goal = x - w, w
    if law.drifts:
        change = _field(cells.drift, at) * law.step
        trail = change / rate
        w = fma(change, steps, w)
        gap, goal = gap + trail, w - trail
    decay = 1.0 - rate if law.euler else fma(rate, fma(rate, 0.5, -1.0), 1.0)
    while steps:
        if steps & 1:
            gap = gap * decay
        decay = decay * decay
        steps >>= 1
    edge = _field(cells.edge, at)
    later = _limit(law, flip(maximum(flip(goal + gap, x), edge), x))
    held = cells.free[tile] & (magnitude(x) >= edge)
    return where(held, later, x), where(held, w, x)


@_inline
def _target(cells: Cells, law: Law, sheet: int, tile: int, source: int, step: int) -> Any:
    w = load(cells.bias, tile * CELLS, WIDTH)
    taps = len(cells.offsets)
    if law.square:
        for column in range(3):
            seen = load_three(cells.signals, source - law.pitch + column - 1, law.pitch)
            w = fma(load(cells.weights, (3 * column + 0) * WIDTH, 0), seen[0], w)
            w = fma(load(cells.weights, (3 * column + 1) * WIDTH, 0), seen[1], w)
            w = fma(load(cells.weights, (3 * column + 2) * WIDTH, 0), seen[2], w)
    elif law.shared:
        for tap in range(taps):
            weight = load(cells.weights, (sheet * taps + tap) * WIDTH, 0)
            w = fma(weight, load(cells.signals, source + cells.offsets[tap], law.pitch), w)
    else:
        for tap in range(taps):
            weight = load(cells.weights, (tile * taps + tap) * CELLS, WIDTH)
            w = fma(weight, load(cells.signals, source + cells.offsets[tap], law.pitch), w)
    if law.drifts:
        w = fma(_field(cells.drift, tile * CELLS), law.origin + step * law.step, w)
    return w


@_inline
def _visit(cells: Cells, law: Law, sheet: int, row: int, column: int, stage: int) -> Any:
    """One stage of one tile: the cells whose signal changed, those that are not final, and
    whether it stays awake."""
    line = sheet * law.rows + row
    tile = line * law.stride + column
    at, step, correcting = tile * CELLS, stage >> 1, stage & 1
    signals, pitch, free = cells.signals, law.pitch, cells.free[_index(tile)]
    plane = law.sheets * law.sheet_size
    base = sheet * law.sheet_size
    place = base + law.corner + row * HEIGHT * pitch + column * WIDTH
    source, sink = place + correcting * plane, place + (1 - correcting) * plane

    if cells.stamp[_index(tile)] < step:
        x, before = _relax(cells, law, tile, step - cells.stamp[tile])
        store(cells.state, at, WIDTH, x)
        store(cells.target, at, WIDTH, before)
    cells.stamp[_index(tile)] = step + correcting

    w = _target(cells, law, sheet, tile, source, step + correcting)
    if law.linear and free == ALL:
        here = load(signals, source, pitch)
        new = fma(_field(cells.rate, at), w - here, here)
        if correcting:
            new = (new + load(signals, sink, pitch)) * 0.5
            store(cells.state, at, WIDTH, new)
        store(signals, sink, pitch, new)
        _reflect(cells, row * law.columns + column, sink - place + base)
        return ALL, ALL, True

    here = load(cells.state, at, WIDTH)
    if correcting:
        here = _predict(law, here, load(cells.target, at, WIDTH), _field(cells.rate, at))
    if free != ALL:
        w = where(free, w, here)
    edge, outward = _field(cells.edge, at), flip(w, here)
    held = (magnitude(here) >= edge) & (outward + law.tie >= edge)
    pushed = magnitude(w - here) > law.rest
    restless = pushed & ~held
    w = where(held, flip(maximum(outward, edge), here), where(pushed, w, here))

    x, rate = load(cells.state, at, WIDTH), _field(cells.rate, at)
    if correcting:
        speeds = (load(cells.target, at, WIDTH) - x) + (w - here)
        new = here if law.euler else fma(rate * 0.5, speeds, x)
        arrived = (magnitude(new) >= edge) & (edge > flip(x, new))
        if arrived:
            when = where(arrived, (flip(edge, new) - x) / (new - x) + step, 0.0)
            latest = load(cells.arrival, line * CELLS, WIDTH)
            store(cells.arrival, line * CELLS, WIDTH, maximum(when, latest))
        new = _limit(law, new)
        store(cells.state, at, WIDTH, new)
    else:
        new = _predict(law, x, w, rate)
    store(cells.target, at, WIDTH, w)

    y = flip(minimum(magnitude(new), edge), new)
    if len(cells.segments):
        inside, y = y, fma(y, 0.0, cells.segments[0])
        for i in range(1, len(cells.segments), 3):
            start, end = cells.segments[i], cells.segments[i + 1]
            y = fma(_clip(inside, start, end) - start, cells.segments[i + 2], y)
        # On a flat piece a cell can move without a sign of it in its output.
        restless |= (new != x) & (edge > magnitude(new))
    if law.cubic:
        y = y * fma(y * y, law.cubic, 1.0)

    changed = NONE
    if law.lag_ramp:
        old, trailing = load(signals, place, pitch), load(signals, place + 2 * plane, pitch)
        late = fma(y - old, law.lag_ramp, fma(trailing - old, law.lag_decay, old))
        behind = free & (magnitude(late - y) > law.rest)
        restless |= behind
        late = where(behind, late, y)
        changed = _emit(signals, source + 2 * plane, sink + 2 * plane, pitch, late, free)
    changed |= _emit(signals, source, sink, pitch, y, free)
    _reflect(cells, row * law.columns + column, sink - place + base)

    awake = (restless | changed) != NONE
    if law.drifts and not awake:
        _set_alarm(cells, law, line, tile, step)
    return changed, restless, awake


@_inline
def _reflect(cells: Cells, tile: int, start: int) -> None:
    """Copy a tile's signals to their images in the boundary of the plane at `start`."""
    if len(cells.copies):
        for i in range(cells.ghosts[_index(tile)], cells.ghosts[_index(tile + 1)]):
            cell, image = cells.copies[_index(i), 0], cells.copies[_index(i), 1]
            cells.signals[_index(start + image)] = cells.signals[_index(start + cell)]


@_inline
def _set_alarm(cells: Cells, law: Law, line: int, tile: int, step: int) -> None:
    """Have a tile woken a little before drift uses up the margin of one of its cells."""
    at = tile * CELLS
    x, w = load(cells.state, at, WIDTH), load(cells.target, at, WIDTH)
    edge, change = _field(cells.edge, at), _field(cells.drift, at) * law.step
    inward = where(magnitude(x) >= edge, 0.0 - flip(change, x), magnitude(change))
    margin = maximum(flip(w, x) - edge, 0.0)
    steps = least(where(cells.free[tile] & (inward > 0.0), margin / inward, NEVER))
    cells.alarm[tile] = step + int(min(0.999 * steps, NEVER))
    cells.row_alarm[line] = min(cells.row_alarm[line], cells.alarm[tile])


@_inline
def _emit(signals: Floats, source: int, sink: int, pitch: int, y: Any, free: Any) -> Any:
    """Write the signals of the free cells, and return those that differ from the stage before."""
    changed = free & (y != load(signals, source, pitch))
    if free != ALL:
        y = where(free, y, load(signals, sink, pitch))
    store(signals, sink, pitch, y)
    return changed


@_inline
def _visit_row(cells: Cells, law: Law, sheet: int, row: int, stage: int) -> Any:
    """One stage of a row of tiles: how many were visited, and the lanes that are not final."""
    stirred, words = cells.stirred, len(cells.columns)
    line, stride = sheet * law.rows + row, 3 * words
    own = (sheet * (law.rows + 2) + row + 1) * stride
    half = len(stirred) >> 1
    heard, told = own + (stage & 1) * half, own + (1 - (stage & 1)) * half
    for side in range(3):
        stirred[_index(told + side)] = NONE
    if not stage & 1 and cells.row_alarm[_index(line)] <= stage >> 1:
        soonest = NEVER
        for column in range(law.columns):
            tile = line * law.stride + column
            if cells.alarm[tile] <= stage >> 1:
                cells.alarm[tile] = NEVER
                stirred[heard + 3 * (column >> 6) + BESIDE] |= ONE << np.uint64(column & 63)
            soonest = min(soonest, cells.alarm[tile])
        cells.row_alarm[line] = soonest

    visits, unsettled = 0, NONE
    for word in range(words):
        at = heard + 3 * word
        due = stirred[_index(at - stride + BELOW)] | stirred[_index(at + stride + ABOVE)]
        due |= stirred[_index(at + BESIDE)] | cells.sleepless[_index(row * words + word)]
        due &= cells.columns[word]
        if word + 1 < words:
            for side in range(3):
                stirred[_index(told + 3 * word + 3 + side)] = NONE
        if not due:
            continue
        itself = north = south = west = east = NONE
        while due:
            index = lowest_bit(due)
            bit = ONE << np.uint64(index)
            due ^= bit
            changed, restless, awake = _visit(cells, law, sheet, row, 64 * word + index, stage)
            visits += 1
            unsettled |= restless
            itself |= bit if awake else NONE
            north |= bit if changed & law.north else NONE
            south |= bit if changed & law.south else NONE
            west |= bit if changed & law.west else NONE
            east |= bit if changed & law.east else NONE
        for side, tiles in ((ABOVE, north), (BESIDE, itself), (BELOW, south)):
            at = told + 3 * word + side
            stirred[_index(at)] |= tiles | (tiles & west) >> ONE | (tiles & east) << ONE
            if word > 0:
                stirred[at - 3] |= (tiles & west) << LAST
            if word + 1 < words:
                stirred[at + 3] |= (tiles & east) >> LAST
    if not stage & 1:
        cells.restless[_index(line)] = unsettled
    return visits, unsettled


@_entry
def sweep(
    cells: Cells,
    law: Law,
    begin: int,
    end: int,
    top: int,
    bottom: int,
    taper: int,
    depth: int,
    until_final: bool,
    budget: int,
) -> tuple[int, int]:
    """Run the stages from `begin` up to `end`. Returns the next stage and the tiles visited.

    With `taper` 0 it takes all rows, stage by stage, and may stop after a predicting stage: if
    `until_final` once a sheet is final, or once it has spent its `budget` of tiles and rows.

    Otherwise it takes rows `top` to `bottom`, less `taper` at each end in each further stage: a
    part that needs nothing from outside it. `depth` stages then follow each other down the rows,
    while those are in the cache.
    """
    visits, stage, skew = 0, begin, abs(taper)
    for sheet in range(law.sheets):
        stage, idle = begin, 0
        while stage < end:
            group = min(depth, end - stage)
            inset = taper * (stage - begin)
            before, unsettled = visits, NONE
            for front in range(top + inset, bottom - inset + 2 * skew * group):
                for later in range(group):
                    row, margin = front - later * skew, inset + taper * later
                    if top + margin <= row < bottom - margin:
                        row += law.rows if row < 0 else 0
                        visited, restless = _visit_row(cells, law, sheet, row, stage + later)
                        visits += visited
                        unsettled |= restless
            stage += group
            if taper:
                continue
            budget -= visits - before + law.rows
            if stage & 1 and ((until_final and not unsettled) or budget < 0):
                break
            idle = idle + 1 if visits == before else 0
            if idle >= 2:
                wake = end
                for line in range(sheet * law.rows, (sheet + 1) * law.rows):
                    wake = min(wake, 2 * cells.row_alarm[line])
                stage, idle = max(stage, wake), 0
    return stage, visits


@_entry
def states_at(cells: Cells, law: Law, step: int, states: Floats) -> None:
    """Bring `states`, a copy of the stored ones, up to `step` in the tiles that are asleep."""
    for tile in range(len(cells.stamp)):
        if cells.stamp[tile] < step:
            store(
                states, tile * CELLS, WIDTH, _relax(cells, law, tile, step - cells.stamp[tile])[0]
            )
