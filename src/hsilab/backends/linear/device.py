"""Linear operations on CUDA and OpenCL devices."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.backends.linear import are_short_integers, depths, from_lower_triangles
from hsilab.backends.runtime.device import DeviceArray, Kernel, groups_for
from hsilab.typing import Array

_PLAIN = Path(__file__).with_name("products.c")
_TENSOR = Path(__file__).with_name("tensor.c")
_SERIAL = Path(__file__).with_name("serial.c")
_REDUCTIONS = Path(__file__).with_name("reductions.c")


def sums(block: DeviceArray, origin: Array, exact: bool = True) -> tuple[Array, Array]:
    device, (count, bands) = block.device, block.shape
    if device.is_serial:
        return _serial_sums(block, origin)
    # Each part of an upload gets a launch, whose groups add to the sums of the launch before.
    wanted_parts = groups_for(count // max(1, len(block.to_come)), 128)
    if device.tensor_cores:
        strips = groups_for(bands, 32)
        tiles = strips * (strips + 1) // 2
        step = 4 // math.gcd(4, tiles)  # A group takes four tiles.
        parts = step * max(1, min(wanted_parts, 12 * device.units // tiles) // step)
        origin = origin.astype(np.int32 if are_short_integers(block.dtype, origin) else float)
        source, size = _TENSOR, 1024 * tiles + 128 * strips
        adding, totalling = (parts * tiles // 4, 128), (size // 32, 256)
    else:
        strips = groups_for(bands + 1, 64)
        tiles = strips * (strips + 1) // 2
        parts = max(1, min(wanted_parts, 12 * device.units // tiles))
        source, size = _PLAIN, 4096 * tiles
        adding, totalling = (parts * tiles, 256), (groups_for((bands + 1) ** 2, 64), 64)
    partial, shift = device.empty((parts, size), np.float64), device.put(origin)
    constants = _describe(block) | {"SHIFT": origin.dtype}
    launch = device.kernel(source, "partial_products", **constants)
    for run in block.parts():
        rows = block.rows(run)
        sizes = len(rows), groups_for(len(rows), parts)
        launch(*adding, rows, shift, *sizes, run.start > 0, partial)
    products = device.empty((bands + 1, bands), np.float64)
    device.kernel(source, "total_products", **constants)(*totalling, partial, parts, products)
    _pace_product(block, bands // 2)
    found = device.get(products)
    return found[bands], found[:bands]


def _describe(block: DeviceArray) -> dict[str, Any]:
    """Return the constants that tell the kernels of products about a block and its device."""
    pack = math.gcd(4, block.shape[1])
    return {
        "PIXEL": block.dtype,
        "BANDS": block.shape[1],
        "PACK": pack,
        "PACK_BYTES": min(16, pack * block.dtype.itemsize),
        "TENSOR": block.device.tensor_cores,
        "REGISTERS": 168,  # Twelve warps then run on each unit.
    }


def _serial_sums(block: DeviceArray, origin: Array) -> tuple[Array, Array]:
    device, (count, bands) = block.device, block.shape
    parts, size = min(device.units, groups_for(count, 512)), 24 * groups_for(bands + 1, 24)
    partial = device.empty((parts, size, size), np.float64)
    launch = device.kernel(_SERIAL, "partial_products", **_describe(block), STRIP=24)
    launch(parts, 1, block, device.put(origin), count, groups_for(count, parts), partial)
    _pace_product(block, bands // 2)
    return from_lower_triangles(device.get(partial), bands, bands)


def project(
    block: DeviceArray, origin: Array, weights: Array, dtype: type, exact: bool = True
) -> DeviceArray:
    out = block.device.empty((len(block), weights.shape[1]), dtype)
    return _multiply(block, origin, weights, out)


def squared_norms(
    block: DeviceArray, origin: Array, weights: Array, dtype: type = np.float64
) -> DeviceArray:
    return _multiply(block, origin, weights, block.device.empty((len(block),), dtype))


def project_each(block: DeviceArray, weights: Array, kinds: Array) -> DeviceArray:
    device, columns = block.device, weights.shape[2]
    out = device.empty((len(block), columns), np.float32)
    padded = device.put(np.pad(weights, ((0, 0), (0, 0), (0, -columns % 8))))
    launch = device.kernel(_REDUCTIONS, "project_each", PIXEL=block.dtype, THREADS=256)
    launch(
        groups_for(len(block), 64), 64, block, *block.shape, padded, device.put(kinds), columns, out
    )
    _pace_product(block, 8 * columns)
    return out


def squared_lengths(block: DeviceArray) -> DeviceArray:
    out = block.device.empty((len(block),), np.float64)
    threads = 1 if block.device.is_serial else 256
    launch = block.device.kernel(_REDUCTIONS, "squared_lengths", PIXEL=block.dtype, THREADS=threads)
    launch(groups_for(len(block), 16), threads, block, *block.shape, out)
    return out


def subtract(values: DeviceArray, less: DeviceArray) -> DeviceArray:
    _on_vectors(values, "subtract")(groups_for(len(values), 256), 256, values, len(values), less)
    return less


def leaders(values: DeviceArray) -> tuple[Array, Array, float]:
    """Return at most 32 leaders: another pass on the device is cheaper than work on the host."""
    groups = min(8, groups_for(len(values), 256))
    found = values.device.empty((3, 256 * groups), np.float64)
    _on_vectors(values, "best_two")(groups, 256, values, len(values), found)
    best, rows, second = values.device.get(found)
    bound = max(second.max(), np.partition(best, -32)[-32])
    kept = np.flatnonzero(best > bound)
    if len(kept) == 0:
        kept = np.where(best == best.max(), rows, np.inf).argmin(0, keepdims=True)
    kept = kept[rows[kept].argsort()]
    return rows[kept].astype(np.int64), best[kept], float(bound)


def _on_vectors(values: DeviceArray, name: str) -> Kernel:
    return values.device.kernel(_REDUCTIONS, name, PIXEL=values.dtype, THREADS=256)


def extremes(
    block: DeviceArray, weights: Array, offsets: Array, relative: bool
) -> tuple[Array, Array]:
    device, columns = block.device, len(offsets)
    product = project(block, np.zeros(len(weights)), weights, np.float64)
    groups = min(device.units, groups_for(len(block), 512))
    found = device.empty((2, groups, columns), np.float64)
    threads = 1 if device.is_serial else 256
    launch = device.kernel(_REDUCTIONS, "extremes", PIXEL=product.dtype, THREADS=threads)
    launch(groups, threads, product, device.put(offsets), *product.shape, relative, found)
    values, rows = device.get(found)
    return values.max(axis=0), rows[values.argmax(axis=0), np.arange(columns)].astype(np.int64)


def _multiply(block: DeviceArray, origin: Array, weights: Array, out: DeviceArray) -> DeviceArray:
    """Fill `out` with the result of `project` or, if it is a vector, of `squared_norms`."""
    device, columns = block.device, weights.shape[1]
    if device.is_serial:
        source, pixels, threads, strip = _SERIAL, 64, 1, min(24, 8 * groups_for(columns, 8))
    elif device.tensor_cores:
        source, pixels, threads, strip = _TENSOR, 128, 128, 32 if columns > 16 else 16
    else:
        source, pixels, threads, strip = _PLAIN, 64, 256, 64
    launch = device.kernel(
        source, "project", **_describe(block),
        OUT=out.dtype, COLUMNS=columns, NORMS=len(out.shape) == 1, STRIP=strip,
    )  # fmt: skip
    table = device.put(_table(origin, weights, strip))
    for run in block.parts():
        rows = block.rows(run)
        launch(groups_for(len(rows), pixels), threads, rows, table, len(rows), out.rows(run))
    _pace_product(block, columns)
    return out


def _table(origin: Array, weights: Array, strip: int) -> Array:
    """Lay out a projection's inputs as table.h describes."""
    bands, columns = weights.shape
    height, strips = 16 * groups_for(bands, 16), groups_for(columns, strip)
    table = np.zeros(height * (strips * strip + 1) + strips)
    padded, rest = table[: -height - strips].reshape(height, -1), table[-height - strips :]
    padded[:bands, :columns], rest[:bands], rest[height:] = weights, origin, bands
    if strips > 1:
        rest[height:] = np.maximum.reduceat(depths(weights), np.arange(0, columns, strip))
    return table


def _pace_product(block: DeviceArray, columns: int) -> None:
    """Call `pace` for a product, which runs about eight times as fast as `pace` assumes."""
    block.device.pace(len(block) * block.shape[1] * columns / 8)
