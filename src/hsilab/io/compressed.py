"""The file of a compressed cube: a header, an index of tiles, and the tiles.

`docs/compressed-format.md` describes every byte.
"""

import base64
import dataclasses
import json
import math
import struct
import threading
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hsilab.cube import Cube, Georeference
from hsilab.errors import InputError
from hsilab.io.failures import check_version, explained
from hsilab.pixels import memory
from hsilab.pixels.lazy import LazyArray
from hsilab.typing import Array

T = TypeVar("T")
R = TypeVar("R")

SIGNATURE, VERSION, SUFFIX = b"\x89HSZ", 2, ".hsz"
_START = struct.Struct("<4sHI")
"""The signature, the version and the length of the description."""
_TYPES = {order + kind for order in "<>" for kind in ("i2", "i4", "i8", "u2", "u4", "u8")}
_TYPES |= {"|i1", "|u1", "<f2", "<f4", "<f8", ">f2", ">f4", ">f8"}
MOST_BANDS = 4096
_TILE_VALUES, _TILE_PIXELS = 6_000_000, 2**16
_STRIP_BYTES = 128 * memory.MEGABYTE
"""A row of tiles is kept near this size, because most files are read a run of rows at a time."""
_WORKING_BYTES = 40
"""About how much memory each value of a tile takes while it is coded."""


@dataclasses.dataclass(frozen=True)
class Tiling:
    """A cube's shape, cut into tiles of `height` by `width` pixels. The last ones are smaller."""

    shape: tuple[int, int, int]
    height: int
    width: int

    @staticmethod
    def of(shape: tuple[int, int, int], itemsize: int) -> "Tiling":
        """Return even tiles that are as large as memory allows, since each stores its spectra."""
        rows, cols, bands = shape
        pixels = min(_TILE_PIXELS, _TILE_VALUES // bands)
        tallest = min(
            max(math.isqrt(pixels), pixels // cols), _STRIP_BYTES // (cols * bands * itemsize)
        )
        height = _even_share(rows, max(tallest, 8))
        return Tiling(shape, height, _even_share(cols, pixels // height))

    @property
    def across(self) -> int:
        return -(-self.shape[1] // self.width)

    @property
    def count(self) -> int:
        return -(-self.shape[0] // self.height) * self.across

    def window(self, number: int) -> tuple[slice, slice]:
        top, left = number // self.across * self.height, number % self.across * self.width
        bottom, right = min(top + self.height, self.shape[0]), min(left + self.width, self.shape[1])
        return slice(top, bottom), slice(left, right)

    def touching(self, rows: slice, cols: slice) -> list[int]:
        """Return the numbers of the tiles that hold part of a window."""
        down = range(rows.start // self.height, -(-rows.stop // self.height))
        along = range(cols.start // self.width, -(-cols.stop // self.width))
        return [row * self.across + col for row in down for col in along]

    def name(self, number: int) -> str:
        rows, cols = self.window(number)
        return f"tile {number} (rows {rows.start}:{rows.stop}, columns {cols.start}:{cols.stop})"

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Work on tiles with as many threads as the memory budget allows."""
        from hsilab.jit import threads  # Numba is slow to import, and opening does not need it.

        each = _WORKING_BYTES * self.height * self.width * self.shape[2]
        turns = threading.Semaphore(max(1, memory.budget() // each))

        def in_turn(item: T) -> R:
            with turns:
                return work(item)

        with threads.serial_blas():
            return threads.map_on_threads(in_turn, items)


def _even_share(size: int, most: int) -> int:
    parts = -(-size // most)
    return -(-size // parts)


def describe_place(place: Georeference | None) -> dict[str, Any] | None:
    if place is None:
        return None
    fields = dataclasses.asdict(place).items()
    return {name: value for name, value in fields if value is not None and len(value)}


def place_described(
    transform: Any = None,
    crs: Any = None,
    control_points: Any = (),
    envi_fields: Any = (),
    rpcs: Any = (),
) -> Georeference:
    if transform is not None and len(transform) not in (6, 9):
        raise ValueError("its grid does not have six terms")
    return Georeference(
        None if transform is None else tuple(map(float, transform)),
        None if crs is None else str(crs),
        tuple((float(row), float(col), float(x), float(y)) for row, col, x, y in control_points),
        tuple((str(key), str(text)) for key, text in envi_fields),
        tuple((str(key), str(text)) for key, text in rpcs),
    )


def write(path: Path, cube: Cube, dtype: np.dtype, tiling: Tiling, tiles: Iterable[bytes]) -> None:
    """Write the tiles as they come, and then the header, for which room was left."""
    stated = {
        "shape": cube.shape,
        "type": dtype.str,
        "tile": (tiling.height, tiling.width),
        "wavelengths": cube.wavelengths,
        "good_bands": _packed(cube.declared_bands),
        "valid": _packed(cube.declared_valid),
        "nodata": cube.nodata,
        "georeference": describe_place(cube.georeference),
    }
    stated = {name: value for name, value in stated.items() if value is not None}
    text = json.dumps(stated, separators=(",", ":"), default=lambda array: array.tolist())
    description, index = zlib.compress(text.encode()), np.zeros((tiling.count, 2), "<u4")
    start = _START.pack(SIGNATURE, VERSION, len(description)) + description
    with path.open("wb") as file:
        file.seek(len(start) + index.nbytes + 4)
        for number, tile in enumerate(tiles):
            index[number] = file.write(tile), zlib.crc32(tile)
        file.seek(0)
        file.write(header := start + index.tobytes())
        file.write(zlib.crc32(header).to_bytes(4, "little"))


class _Tiles(LazyArray):
    """The values in a file. `index` has each tile's length and checksum, from byte `first` on."""

    def __init__(
        self, path: Path, tiling: Tiling, dtype: np.dtype, index: Array, first: int
    ) -> None:
        self.shape, self.dtype = tiling.shape, dtype
        self._path, self._tiling = path.absolute(), tiling
        self._index, self._ends = index, first + index[:, 0].cumsum(dtype=np.int64)
        if (cut := int(self._ends.searchsorted(path.stat().st_size, "right"))) < len(index):
            raise InputError(f"{path} is cut short, in {tiling.name(cut)}.")
        # Runs of rows are read one after another, so at least one row of tiles is kept.
        tile_bytes = tiling.height * tiling.width * self.shape[2] * dtype.itemsize
        self._kept = lru_cache(max(memory.budget() // 2, _STRIP_BYTES) // tile_bytes + 1)(
            self._decoded
        )

    def read_rows(self, start: int, stop: int) -> Array:
        return self.read_window(slice(start, stop), slice(0, self.shape[1]))

    def read_window(self, rows: slice, cols: slice) -> Array:
        return self._assembled(self._kept, rows, cols)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # Whoever asks for the whole cube has no use for a second copy in the form of tiles.
        whole = self._assembled(self._decoded, slice(0, self.shape[0]), slice(0, self.shape[1]))
        return np.asarray(whole, dtype)

    def _assembled(self, tile: Callable[[int], Array], rows: slice, cols: slice) -> Array:
        values = np.empty(
            (rows.stop - rows.start, cols.stop - cols.start, self.shape[2]), self.dtype
        )

        def paste(number: int) -> None:
            window = self._tiling.window(number)
            inner, outer = zip(*map(_overlap, window, (rows, cols)), strict=True)
            values[outer] = tile(number)[inner]

        self._tiling.map(paste, self._tiling.touching(rows, cols) if values.size else [])
        return values

    def _decoded(self, number: int) -> Array:
        from hsilab.codec import tiles

        (length, checksum), (rows, cols) = self._index[number].tolist(), self._tiling.window(number)
        shape = (rows.stop - rows.start, cols.stop - cols.start, self.shape[2])
        with explained(self._path), self._path.open("rb") as file:
            file.seek(self._ends[number] - length)
            data = file.read(length)
        try:
            if zlib.crc32(data) != checksum:
                raise ValueError("it does not match its checksum")
            return tiles.decode(data, shape, self.dtype.newbyteorder("="))
        except (ValueError, IndexError, zlib.error) as error:
            name = self._tiling.name(number)
            raise InputError(f"{self._path} is damaged in {name}: {error}.") from error


def read(path: Path, variable: str | None) -> Cube:
    """Open the file. Unless there is only one, no tile is decoded until it is used."""
    stated, tiling, index, first = _header(path)
    data = _Tiles(path, tiling, np.dtype(stated["type"]), index, first)
    (rows, cols, bands), place = tiling.shape, stated.get("georeference")
    return Cube(
        np.asarray(data) if tiling.count == 1 else data,
        stated.get("wavelengths"),
        valid=_unpacked(stated.get("valid"), (rows, cols)),
        good_bands=_unpacked(stated.get("good_bands"), (bands,)),
        nodata=nodata if isinstance(nodata := stated.get("nodata"), int | None) else float(nodata),
        georeference=None if place is None else place_described(**place),
    )


def _header(path: Path) -> tuple[dict[str, Any], Tiling, Array, int]:
    """Return the description, the tiling, the index, and where the first tile starts."""
    size = path.stat().st_size
    with path.open("rb") as file:

        def take(count: int) -> bytes:
            if file.tell() + count > size:
                raise ValueError("its header runs past its end")
            return file.read(count)

        _, version, length = _START.unpack(start := take(_START.size))
        check_version(path, version, VERSION)
        description = take(length)
        try:
            stated = json.loads(zlib.decompressobj().decompress(description, 2**28))
        except (zlib.error, ValueError) as error:
            raise ValueError("its header cannot be read") from error
        sizes = [*stated["shape"], *stated["tile"]]
        rows, cols, bands, height, width = sizes
        is_whole = all(type(one) is int and one > 0 for one in sizes)
        if not (is_whole and bands <= MOST_BANDS and stated["type"] in _TYPES):
            raise ValueError("its header states an impossible shape or type")
        if height * width > min(_TILE_PIXELS, _TILE_VALUES // bands):
            raise ValueError("its header states tiles that are too large")
        tiling = Tiling((rows, cols, bands), height, width)
        index = take(8 * tiling.count)
        if take(4) != zlib.crc32(start + description + index).to_bytes(4, "little"):
            raise ValueError("its header does not match its checksum")
        return stated, tiling, np.frombuffer(index, "<u4").reshape(-1, 2), file.tell()


def _overlap(tile: slice, window: slice) -> tuple[slice, slice]:
    """Return what a tile and a window share, counted from the start of each."""
    start, stop = max(tile.start, window.start), min(tile.stop, window.stop)
    inner = slice(start - tile.start, stop - tile.start)
    return inner, slice(start - window.start, stop - window.start)


def _packed(flags: Array | None) -> str | None:
    return None if flags is None else base64.b64encode(np.packbits(flags).tobytes()).decode()


def _unpacked(text: str | None, shape: tuple[int, ...]) -> Array | None:
    if text is None:
        return None
    bits = np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8))
    return bits[: math.prod(shape)].reshape(shape).view(bool)
