"""A tile of 4 × 16 cells as one SIMD value in numba.

LLVM vectorises a long loop well, but not the short ones of a tile, so the kernel says what it
means. Arithmetic mixes tiles and numbers. A comparison gives a uint64 with one bit a cell.

numba's cache does not see a change to this file: touch `kernel.py` after making one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

HEIGHT, WIDTH = 4, 16
CELLS = HEIGHT * WIDTH

_intrinsic: Callable[[Any], Any] = intrinsic

_INDEX = ir.IntType(32)
_FLAGS = ir.VectorType(ir.IntType(1), CELLS)


class Tile(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Tile({dtype})")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        cell = manager.lookup(tile.dtype).get_value_type()
        vector = ir.VectorType(cell, CELLS)
        super().__init__(manager, tile, vector)  # type: ignore[no-untyped-call]


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    order = ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call the LLVM intrinsic `name` for the vector type of the first value."""
    vector = values[0].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _as_tile(context: Any, builder: Any, value: Any, kind: Any, tile: Tile) -> Any:
    if kind == tile:
        return value
    blank = ir.Constant(context.get_value_type(tile), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, tile.dtype), _INDEX(0))
    return _pick(builder, first, blank, [0] * CELLS)


def _cellwise(emit: Callable[..., Any], result: Any = None) -> Callable[..., Any]:
    """The typing and code of an operation on tiles, among which numbers stand for whole tiles."""

    def define(*kinds: Any) -> Any:
        tile = next(kind for kind in kinds if isinstance(kind, Tile))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_tile(context, builder, v, k, tile) for v, k in pairs))

        return (result or tile)(*kinds), generate

    return define


def _binary(emit: Callable[..., Any], result: Any = None) -> Any:
    return _intrinsic(lambda typing, a, b: _cellwise(emit, result)(a, b))


def _overload(operation: Any, emit: Callable[..., Any], result: Any = None) -> None:
    apply = _binary(emit, result)

    def choose(a, b):  # type: ignore[no-untyped-def]
        if isinstance(a, Tile) or isinstance(b, Tile):
            return lambda a, b: apply(a, b)

    overload(operation, jit_options={"forceinline": True})(choose)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda code, a, b: code.bitcast(code.fcmp_ordered(sign, a, b), ir.IntType(CELLS))


_overload(operator.add, ir.IRBuilder.fadd)
_overload(operator.sub, ir.IRBuilder.fsub)
_overload(operator.mul, ir.IRBuilder.fmul)
_overload(operator.truediv, ir.IRBuilder.fdiv)
_overload(operator.ge, _comparison(">="), types.uint64)
_overload(operator.le, _comparison("<="), types.uint64)
_overload(operator.gt, _comparison(">"), types.uint64)
_overload(operator.ne, _comparison("!="), types.uint64)

minimum = _binary(lambda code, a, b: code.select(code.fcmp_ordered("<", a, b), a, b))
maximum = _binary(lambda code, a, b: code.select(code.fcmp_ordered(">", a, b), a, b))


def _flip(builder: Any, a: Any, b: Any) -> Any:
    size = 32 if a.type.element == ir.FloatType() else 64
    words = ir.VectorType(ir.IntType(size), CELLS)
    sign = builder.and_(builder.bitcast(b, words), words([1 << size - 1] * CELLS))
    return builder.bitcast(builder.xor(builder.bitcast(a, words), sign), a.type)


flip = _binary(_flip)
"""a, negated where b is negative."""


@_intrinsic
def magnitude(typing: Any, a: Any) -> Any:
    return _cellwise(lambda code, a: _call(code, "fabs", a.type, a))(a)


@_intrinsic
def least(typing: Any, a: Any) -> Any:
    """The smallest value in a tile."""

    def emit(builder: Any, tile: Any) -> Any:
        return _call(builder, "vector.reduce.fmin", tile.type.element, tile)

    return _cellwise(emit, a.dtype)(a)


@_intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""
    return _cellwise(lambda code, *abc: _call(code, "fmuladd", abc[0].type, *abc))(a, b, c)


@_intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    tile = a if isinstance(a, Tile) else b

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_as_tile(context, builder, values[i], signature.args[i], tile) for i in (1, 2))
        return builder.select(builder.bitcast(values[0], _FLAGS), *choices)

    return tile(types.uint64, a, b), generate


def _rows(context: Any, builder: Any, signature: Any, values: Any, count: int = HEIGHT) -> Any:
    """Pointers to the rows of a tile, from the arguments (array, start, pitch)."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    row = ir.VectorType(context.get_value_type(array.dtype), WIDTH).as_pointer()
    start, pitch = values[1:3]
    starts = (builder.add(start, builder.mul(pitch, pitch.type(i))) for i in range(count))
    return [builder.bitcast(builder.gep(data, [at]), row) for at in starts]


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [_pick(builder, parts[i], parts[i + 1], lanes) for i in range(0, len(parts), 2)]
    return parts[0]


@_intrinsic
def load(typing: Any, array: Any, start: Any, pitch: Any) -> Any:
    """The tile whose rows begin at `start` and lie `pitch` apart."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _rows(context, builder, signature, values)
        return _join(builder, [builder.load(row, align=4) for row in rows])

    return Tile(array.dtype)(array, types.intp, types.intp), generate


@_intrinsic
def load_three(typing: Any, array: Any, start: Any, pitch: Any) -> Any:
    """The tile at `start` and those one and two rows further on, with each row read once."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _rows(context, builder, signature, values, HEIGHT + 2)
        rows = [builder.load(row, align=4) for row in pointers]
        tiles = [_join(builder, rows[first : first + HEIGHT]) for first in range(3)]
        return context.make_tuple(builder, signature.return_type, tiles)

    return types.UniTuple(Tile(array.dtype), 3)(array, types.intp, types.intp), generate


@_intrinsic
def store(typing: Any, array: Any, start: Any, pitch: Any, tile: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for i, row in enumerate(_rows(context, builder, signature, values)):
            lanes = range(i * WIDTH, (i + 1) * WIDTH)
            builder.store(_pick(builder, values[3], values[3], lanes), row, align=4)

    return types.void(array, types.intp, types.intp, tile), generate


@_intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.intp(types.uint64), generate
