"""Arithmetic on vectors and tiles."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import overload

from hsilab.jit.compiling import inlined
from hsilab.jit.numba_internals import call_by_name, llvm_type
from hsilab.jit.simd.vectors import Emitter, Vector, pick, vector_operation

_FUSE = ("contract",)  # LLVM may fuse a product and a sum that both carry this flag.


@vector_operation
def as_floats(_: Any, vector: Any) -> Any:
    """Convert an int32 vector to float32."""
    floats = Vector(types.float32, vector.parts)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = Emitter(context, builder, floats)
        return out.build(
            lambda *cell: builder.sitofp(out.cell(args[0], vector, *cell), out.machine)
        )

    return floats(vector), emit


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Multiply the 16-bit halves of each int32 lane, and add each lane's two products.

    LLVM recognises this exact sequence, and turns it into one instruction on x86.
    """
    count = left.type.count
    shorts, longs = (ir.VectorType(ir.IntType(bits), 2 * count) for bits in (16, 32))
    products = builder.mul(
        *(builder.sext(builder.bitcast(x, shorts), longs) for x in (left, right))
    )
    return builder.add(*(pick(builder, products, range(odd, 2 * count, 2)) for odd in (0, 1)))


def _outer(combine: str, down: bool) -> Any:
    """Return an intrinsic that adds an outer product to a tile, or subtracts one from it."""

    def define(_: Any, tile: Any, array: Any, row: Any, col: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            out = Emitter(context, builder, tile)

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

    return vector_operation(define)


add_outer = _outer("fadd", down=False)
"""`add_outer(tile, a, i, j, v)[r]` is `tile[r] + a[i, j + r] * v`.

Each int32 is read as a `pair` of 16-bit values, and the products of both halves are added.
"""
subtract_outer = _outer("fsub", down=False)
"""`subtract_outer(tile, a, i, j, v)[r]` is `tile[r] - a[i, j + r] * v`."""
add_outer_down = _outer("fadd", down=True)
"""`add_outer_down(tile, a, i, j, v)[r]` is `tile[r] + a[i + r, j] * v`."""


def _elementwise(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Return an intrinsic that combines tiles, vectors or scalars, broadcasting the smaller."""

    def define(_: Any, left: Any, right: Any) -> Any:
        like = (
            right if isinstance(left, types.Number) or isinstance(right, types.UniTuple) else left
        )

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            out = Emitter(context, builder, like)
            return out.build(
                lambda *cell: combine(
                    builder, out.cell(args[0], left, *cell), out.cell(args[1], right, *cell)
                )
            )

        return like(left, right), emit

    return vector_operation(define)


add = _elementwise(
    lambda builder, a, b: (
        builder.add(a, b)
        if isinstance(a.type.element, ir.IntType)
        else builder.fadd(a, b, flags=_FUSE)
    )
)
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
"""Pack two int32 values that each fit in 16 bits into the halves of one int32."""
multiply = _elementwise(lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
divide = _elementwise(lambda builder, a, b: builder.fdiv(a, b))
maximum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
greater = _elementwise(
    lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type)
)
"""Return 1 in the lanes where the first operand is greater, and 0 in the others."""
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


@vector_operation
def root(_: Any, vector: Any) -> Any:
    """Return the square root of each lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = Emitter(context, builder, vector)
        name = f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"
        return out.build(
            lambda *cell: call_by_name(builder, name, out.machine, out.cell(args[0], vector, *cell))
        )

    return vector(vector), emit


@vector_operation
def total(_: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        parts = [builder.extract_value(args[0], part) for part in range(vector.parts)]
        scalar = parts[0].type.element
        name = f"llvm.vector.reduce.fadd.v{vector.lanes}f{vector.dtype.bitwidth}"
        summed = reduce(builder.fadd, parts)
        return call_by_name(builder, name, scalar, scalar(-0.0), summed, fastmath=("reassoc",))

    return vector.dtype(vector), emit


@vector_operation
def totals(_: Any, tile: Any) -> Any:
    """Return a vector whose lane r is the sum of the tile's row r, and whose other lanes are zero.

    The tile must be one machine vector wide.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        out = Emitter(context, builder, tile)
        count, zero = out.vector.lanes, out.machine(None)
        rows = [out.cell(args[0], tile, *cell) for cell in out.cells]
        for _ in range(count.bit_length() - 1):  # Each round halves the lanes that a row fills.
            pairs = zip(rows[::2], [*rows[1::2], zero], strict=False)
            rows = [
                builder.fadd(*(pick(builder, a, range(odd, 2 * count, 2), b) for odd in (0, 1)))
                for a, b in pairs
            ]
        return Emitter(context, builder, tile.dtype).build(lambda *_: rows[0])

    return tile.dtype(tile), emit


@vector_operation
def reinterpret(_: Any, value: Any) -> Any:
    """Return the bits of a float64 as an int64, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64
    return other(value), lambda context, builder, _, args: builder.bitcast(
        args[0], llvm_type(context, other)
    )


@inlined
def log(value: float) -> float:
    """Return the natural logarithm of a positive float64 that is not subnormal.

    A loop that calls this can be vectorised, which a call to the C library would prevent.
    """
    bits = reinterpret(value)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # This leaves a mantissa between 1/√2 and √2.
    mantissa = reinterpret(bits - (exponent << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for odd in range(19, 0, -2):
        series = series * ratio**2 + 1 / odd
    return float(2 * ratio * series + exponent * 0.6931471805599453)
