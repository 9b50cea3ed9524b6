"""Explicit vectors and register tiles for Numba kernels.

LLVM vectorises simple loops by itself, but will not keep a block of accumulators in registers,
which is what a matrix kernel lives on. A *vector* is a few machine vectors side by side, with
arithmetic operators; a *tile* is a tuple of them. Arrays are C-contiguous and two-dimensional,
and nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike

from hsilab.cube import Array
from hsilab.threads import inlined

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = llvmlite.binding.get_host_cpu_features().flatten()
_WIDE = "+avx512f" in _FEATURES
VECTOR_BYTES = 64 if _WIDE else 32
TILE_ROWS = 8 if _WIDE else 4
"""With three vectors a row, a tile fills three quarters of the registers."""

Tile = Any
_FUSE = ("contract",)


def padded(count: int, dtype: DTypeLike, vectors: int = 1) -> int:
    """`count` rounded up to a multiple of some machine vectors."""
    step = vectors * VECTOR_BYTES // np.dtype(dtype).itemsize
    return -(-count // step) * step


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


@inlined
def strip_vectors(remaining: int) -> int:
    """How many of the remaining vectors of a row the next tile takes: one alone is slow."""
    return 2 if remaining == 4 else min(remaining, 3)


class Vector(types.Type):
    def __init__(self, dtype: Any, parts: int) -> None:
        self.dtype, self.parts, self.lanes = dtype, parts, VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {parts})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        # An array of machine vectors: LLVM scalarises one vector of three times the width.
        part = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes)
        super().__init__(manager, vector, ir.ArrayType(part, vector.parts))


class _Emitter:
    """Writes LLVM for values of the vector or tile type `like`, a machine vector at a time."""

    def __init__(self, context: Any, builder: Any, like: Any) -> None:
        self.context, self.builder, self.like = context, builder, like
        self.is_tile = isinstance(like, types.UniTuple)
        self.vector = like.dtype if self.is_tile else like
        self.machine = context.get_value_type(self.vector).element
        rows = range(like.count if self.is_tile else 1)
        self.cells = [(row, part) for row in rows for part in range(self.vector.parts)]

    def build(self, emit: Callable[[int, int], Any]) -> Any:
        value = self.context.get_constant_undef(self.like)
        for row, part in self.cells:
            place = [row, part] if self.is_tile else part
            value = self.builder.insert_value(value, emit(row, part), place)
        return value

    def cell(self, value: Any, kind: Any, row: int, part: int) -> Any:
        """One machine vector of a tile, or of a vector or scalar broadcast to one."""
        if isinstance(kind, types.UniTuple | Vector):
            return self.builder.extract_value(
                value, part if isinstance(kind, Vector) else [row, part]
            )
        scalar = self.context.cast(self.builder, value, kind, self.vector.dtype)
        first = self.builder.insert_element(self.machine(ir.Undefined), scalar, ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), self.vector.lanes)(None)
        return self.builder.shuffle_vector(first, first, zeros)

    def address(self, kind: Any, args: Any, down: int, across: int) -> Any:
        """Of `array[row + down, col + across]`, where `args[1:4]` are array, row and col."""
        view = self.context.make_array(kind)(self.context, self.builder, args[1])
        at = [self.builder.add(i, i.type(step)) for i, step in ((args[2], down), (args[3], across))]
        return cgutils.get_item_pointer(self.context, self.builder, kind, view, at)

    def cell_address(self, kind: Any, args: Any, row: int, part: int) -> Any:
        address = self.address(kind, args, row, part * self.vector.lanes)
        return self.builder.bitcast(address, self.machine.as_pointer())


def _operation(function: Callable[..., Any]) -> Any:
    """An intrinsic from a function of argument types that returns (signature, emitter)."""
    return intrinsic(prefer_literal=True)(function)


@_operation
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's values a machine vector holds."""
    count = Vector(array.dtype, 1).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@_operation
def zero_tile(_: Any, array: Any, rows: Any, vectors: Any) -> Any:
    """Zeros of the array's type; `rows` and `vectors` are constants. Take `[0]` for a vector."""
    if not all(isinstance(size, types.IntegerLiteral) for size in (rows, vectors)):
        return None
    tile = types.UniTuple(Vector(array.dtype, vectors.literal_value), rows.literal_value)
    return tile(array, rows, vectors), lambda context, *_: context.get_constant_null(tile)


@_operation
def load(_: Any, like: Any, array: Any, row: Any, col: Any) -> Any:
    """The vector or tile of the shape of `like` whose corner is `array[row, col]`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = _Emitter(context, builder, like)
        return out.build(lambda *cell: builder.load(out.cell_address(array, args, *cell), align=4))

    return like(like, array, types.intp, types.intp), emit


@_operation
def store(_: Any, value: Any, array: Any, row: Any, col: Any) -> Any:
    """Write a vector or tile with its corner at `array[row, col]`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        out = _Emitter(context, builder, value)
        addresses = [out.cell_address(array, args, *cell) for cell in out.cells]
        for cell, address in zip(out.cells, addresses, strict=True):
            builder.store(out.cell(args[0], value, *cell), address, align=4)

    return types.void(value, array, types.intp, types.intp), emit


@_operation
def prefetch(_: Any, array: Any, row: Any, col: Any) -> Any:
    """Start to bring `array[row, col]` into the second-level cache. It need not exist."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        view, number = context.make_array(array)(context, builder, args[0]), ir.IntType(32)
        address = cgutils.get_item_pointer(context, builder, array, view, args[1:])
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), *map(number, (0, 2, 1))])

    return types.void(array, types.intp, types.intp), emit


def _outer(combine: str, down: bool) -> Any:
    def define(_: Any, tile: Any, array: Any, row: Any, col: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            out = _Emitter(context, builder, tile)

            def one(row: int, part: int) -> Any:
                scalar = builder.load(out.address(array, args, *((row, 0) if down else (0, row))))
                left = out.cell(scalar, array.dtype, row, part)
                product = builder.fmul(left, out.cell(args[4], vector, row, part), flags=_FUSE)
                so_far = out.cell(args[0], tile, row, part)
                return getattr(builder, combine)(so_far, product, flags=_FUSE)

            return out.build(one)

        return tile(tile, array, types.intp, types.intp, vector), emit

    return _operation(define)


add_outer = _outer("fadd", down=False)
"""`add_outer(tile, a, i, j, v)[r]` is `tile[r] + a[i, j + r] * v`."""
subtract_outer = _outer("fsub", down=False)
"""`subtract_outer(tile, a, i, j, v)[r]` is `tile[r] - a[i, j + r] * v`."""
add_outer_down = _outer("fadd", down=True)
"""`add_outer_down(tile, a, i, j, v)[r]` is `tile[r] + a[i + r, j] * v`."""


def _elementwise(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """A binary operation on tiles, vectors and scalars; the smaller operand broadcasts."""

    def define(_: Any, left: Any, right: Any) -> Any:
        like = (
            right if isinstance(left, types.Number) or isinstance(right, types.UniTuple) else left
        )

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            out = _Emitter(context, builder, like)
            return out.build(
                lambda *cell: combine(
                    builder, out.cell(args[0], left, *cell), out.cell(args[1], right, *cell)
                )
            )

        return like(left, right), emit

    return _operation(define)


add = _elementwise(lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
subtract = _elementwise(lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
multiply = _elementwise(lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
divide = _elementwise(lambda builder, a, b: builder.fdiv(a, b))
maximum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
greater = _elementwise(
    lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type)
)
"""1 where the first is greater, else 0."""
minimum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _overload_operator(symbol: Any, operation: Any) -> None:
    def apply(left: Any, right: Any) -> Any:
        return operation(left, right)

    @overload(symbol)
    def _(left: Any, right: Any) -> Any:
        return apply if isinstance(left, Vector) or isinstance(right, Vector) else None


for _symbols, _implementation in {
    (operator.add, operator.iadd): add,
    (operator.sub, operator.isub): subtract,
    (operator.mul, operator.imul): multiply,
    (operator.truediv,): divide,
}.items():
    for _symbol in _symbols:
        _overload_operator(_symbol, _implementation)


@_operation
def root(_: Any, vector: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = _Emitter(context, builder, vector)
        name = f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"
        sqrt = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(out.machine, [out.machine]), name
        )
        return out.build(lambda *cell: builder.call(sqrt, [out.cell(args[0], vector, *cell)]))

    return vector(vector), emit


@_operation
def total(_: Any, vector: Any) -> Any:
    """The sum of a vector's lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        parts = [builder.extract_value(args[0], part) for part in range(vector.parts)]
        scalar = parts[0].type.element
        name = f"llvm.vector.reduce.fadd.v{vector.lanes}f{vector.dtype.bitwidth}"
        signature = ir.FunctionType(scalar, [scalar, parts[0].type])
        across = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(
            across, [scalar(-0.0), reduce(builder.fadd, parts)], fastmath=("reassoc",)
        )

    return vector.dtype(vector), emit


@_operation
def _reinterpret(_: Any, value: Any) -> Any:
    """A float64's bits as an int64, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64
    return other(value), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(other)
    )


@inlined
def log(value: float) -> float:
    """Of a positive, normal float64. Unlike the C library's, it lets a loop vectorise."""
    bits = _reinterpret(value)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between 1/√2 and √2
    mantissa = _reinterpret(bits - (exponent << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for odd in range(19, 0, -2):
        series = series * ratio**2 + 1 / odd
    return float(2 * ratio * series + exponent * 0.6931471805599453)
