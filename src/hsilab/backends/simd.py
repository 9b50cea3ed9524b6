"""Explicit vectors and register tiles for Numba kernels.

LLVM vectorises simple loops by itself, but will not keep a block of accumulators in registers,
which is what a matrix kernel lives on. A *vector* is a few machine vectors side by side, with
arithmetic operators; a *tile* is a tuple of them. Arrays are C-contiguous and two-dimensional,
and nothing is bounds-checked.
"""

import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike

from hsilab.compiling import inlined
from hsilab.cube import Array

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
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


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
    """How many of the array's values a machine vector holds; of a tile, its width."""
    vector = (
        array.dtype
        if isinstance(array, types.UniTuple)
        else Vector(getattr(array, "dtype", array), 1)
    )
    count = vector.lanes * vector.parts
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@_operation
def zero_tile(_: Any, array: Any, rows: Any, vectors: Any) -> Any:
    """Zeros of an array's or number's type, in a constant shape. Take `[0]` for a vector."""
    if not all(isinstance(size, types.IntegerLiteral) for size in (rows, vectors)):
        return None
    tile = types.UniTuple(
        Vector(getattr(array, "dtype", array), vectors.literal_value), rows.literal_value
    )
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


def _pick(builder: Any, vector: Any, places: Iterable[int], other: Any = None) -> Any:
    order = list(places)
    indices = ir.VectorType(ir.IntType(32), len(order))(order)
    return builder.shuffle_vector(vector, vector if other is None else other, indices)


def _converted(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    kind = ir.VectorType(context.get_value_type(target), value.type.count)
    if kind == value.type:
        return value
    if isinstance(source, types.Float):
        name = "fpext" if source.bitwidth < target.bitwidth else "fptrunc"
    elif isinstance(target, types.Float):
        name = "sitofp" if source.signed else "uitofp"
    else:
        name = "sext" if source.signed else "zext"
    return getattr(builder, name)(value, kind)


def _within_row(out: _Emitter, array: Any, args: Any, value: Any = None) -> Any:
    """Load one machine vector's lanes in the array's own type, or store them, up to its edge."""
    context, builder, count, index = out.context, out.builder, out.vector.lanes, ir.IntType(32)
    stored = ir.VectorType(context.get_value_type(array.dtype), count)
    address = builder.bitcast(out.address(array, args, 0, 0), stored.as_pointer())
    width = builder.extract_value(context.make_array(array)(context, builder, args[1]).shape, 1)
    room, lanes = builder.trunc(builder.sub(width, args[3]), index), ir.VectorType(index, count)
    rooms = _pick(builder, builder.insert_element(lanes(None), room, index(0)), [0] * count)
    mask = builder.icmp_signed("<", lanes(list(range(count))), rooms)
    name = (
        f"v{count}{'f' if isinstance(array.dtype, types.Float) else 'i'}{array.dtype.bitwidth}.p0"
    )
    if value is None:
        name, result, operands = f"load.{name}", stored, [address, index(1), mask, stored(None)]
    else:
        name, result, operands = f"store.{name}", ir.VoidType(), [value, address, index(1), mask]
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    masked = cgutils.get_or_insert_function(builder.module, signature, f"llvm.masked.{name}")
    if _WIDE:
        return builder.call(masked, operands)
    # Without AVX-512 a mask is slow, so only a row's last vector has one.
    slot = cgutils.alloca_once(builder, stored)
    with builder.if_else(builder.icmp_signed(">=", room, index(count))) as (whole, partly):
        with whole:
            if value is None:
                builder.store(builder.load(address, align=1), slot)
            else:
                builder.store(value, address, align=1)
        with partly:
            loaded = builder.call(masked, operands)
            if value is None:
                builder.store(loaded, slot)
    return builder.load(slot)


@_operation
def widen(_: Any, like: Any, array: Any, row: Any, col: Any) -> Any:
    """`load` of one machine vector from an array of any type, with zeros past its last column."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = _Emitter(context, builder, like)
        value = _within_row(out, array, args)
        return out.build(lambda *_: _converted(context, builder, value, array.dtype, like.dtype))

    return like(like, array, types.intp, types.intp), emit


@_operation
def narrow(_: Any, value: Any, array: Any, row: Any, col: Any) -> Any:
    """`store` of one machine vector in an array of either float type, up to its last column."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        out = _Emitter(context, builder, value)
        cell = _converted(
            context, builder, out.cell(args[0], value, 0, 0), value.dtype, array.dtype
        )
        _within_row(out, array, args, cell)

    return types.void(value, array, types.intp, types.intp), emit


@_operation
def add_to(_: Any, tile: Any, array: Any, row: Any, col: Any) -> Any:
    """Add a tile of any type to a float64 array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        out = _Emitter(context, builder, tile)
        addresses = [out.address(array, args, r, part * out.vector.lanes) for r, part in out.cells]
        for cell, address in zip(out.cells, addresses, strict=True):
            value = out.cell(args[0], tile, *cell)
            value = _converted(context, builder, value, out.vector.dtype, array.dtype)
            place = builder.bitcast(address, value.type.as_pointer())
            builder.store(builder.fadd(builder.load(place, align=8), value), place, align=8)

    return types.void(tile, array, types.intp, types.intp), emit


@_operation
def as_floats(_: Any, vector: Any) -> Any:
    """An int32 vector in float32."""
    floats = Vector(types.float32, vector.parts)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = _Emitter(context, builder, floats)
        return out.build(
            lambda *cell: builder.sitofp(out.cell(args[0], vector, *cell), out.machine)
        )

    return floats(vector), emit


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Spelt so that LLVM finds the one instruction that does it all."""
    count = left.type.count
    shorts, longs = (ir.VectorType(ir.IntType(bits), 2 * count) for bits in (16, 32))
    products = builder.mul(
        *(builder.sext(builder.bitcast(x, shorts), longs) for x in (left, right))
    )
    return builder.add(*(_pick(builder, products, range(odd, 2 * count, 2)) for odd in (0, 1)))


def _outer(combine: str, down: bool) -> Any:
    def define(_: Any, tile: Any, array: Any, row: Any, col: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            out = _Emitter(context, builder, tile)

            def one(row: int, part: int) -> Any:
                scalar = builder.load(out.address(array, args, *((row, 0) if down else (0, row))))
                left = out.cell(scalar, array.dtype, row, part)
                right, so_far = (
                    out.cell(args[4], vector, row, part),
                    out.cell(args[0], tile, row, part),
                )
                if array.dtype == types.int32:
                    return builder.add(so_far, _pair_products(builder, left, right))
                product = builder.fmul(left, right, flags=_FUSE)

                return getattr(builder, combine)(so_far, product, flags=_FUSE)

            return out.build(one)

        return tile(tile, array, types.intp, types.intp, vector), emit

    return _operation(define)


add_outer = _outer("fadd", down=False)
"""`add_outer(tile, a, i, j, v)[r]` is `tile[r] + a[i, j + r] * v`.

An int32 is taken as a `pair`, and the product as the sum of its halves' products.
"""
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
subtract = _elementwise(
    lambda builder, a, b: (
        builder.sub(a, b)
        if isinstance(a.type.element, ir.IntType)
        else builder.fsub(a, b, flags=_FUSE)
    )
)
pair = _elementwise(
    lambda builder, a, b: builder.or_(
        builder.and_(a, a.type([0xFFFF] * a.type.count)),
        builder.shl(b, b.type([16] * b.type.count)),
    )
)
"""Two int32 that fit in 16 bits, as the halves of one."""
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
def totals(_: Any, tile: Any) -> Any:
    """A vector with the `total` of each row of a tile that is one machine vector wide; then 0."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = _Emitter(context, builder, tile)
        count, zero = out.vector.lanes, out.machine(None)
        rows = [out.cell(args[0], tile, *cell) for cell in out.cells]
        for _ in range(count.bit_length() - 1):  # each round halves the lanes that a row fills
            pairs = zip(rows[::2], [*rows[1::2], zero], strict=False)
            rows = [
                builder.fadd(*(_pick(builder, a, range(odd, 2 * count, 2), b) for odd in (0, 1)))
                for a, b in pairs
            ]
        return _Emitter(context, builder, tile.dtype).build(lambda *_: rows[0])

    return tile.dtype(tile), emit


@_operation
def reinterpret(_: Any, value: Any) -> Any:
    """A float64's bits as an int64, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64
    return other(value), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(other)
    )


@inlined
def log(value: float) -> float:
    """Of a positive, normal float64. Unlike the C library's, it lets a loop vectorise."""
    bits = reinterpret(value)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between 1/√2 and √2
    mantissa = reinterpret(bits - (exponent << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for odd in range(19, 0, -2):
        series = series * ratio**2 + 1 / odd
    return float(2 * ratio * series + exponent * 0.6931471805599453)
