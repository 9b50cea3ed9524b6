"""A slow reader of compressed cubes that follows docs/compressed-format.md, and shares no code."""

import itertools
import json
import struct
import zlib

import numpy as np


class Fields:
    def __init__(self, data):
        inflater = zlib.decompressobj(-15)
        self.bytes = iter(inflater.decompress(data))
        self.rest = np.frombuffer(inflater.unused_data, "<u4").tolist()

    def integers(self, n):
        if (width := next(self.bytes)) >= 16:
            stored = [sum(next(self.bytes) << 8 * at for at in range(width - 16))] * n
        else:
            runs = [[next(self.bytes) << 8 * at for _ in range(n)] for at in range(width)]
            stored = [sum(run[i] for run in runs) for i in range(n)]
        return np.array([-(u + 1) // 2 if u % 2 else u // 2 for u in stored], np.int64)

    def integer(self):
        return int(self.integers(1)[0])

    def values(self, n, kind):
        return self.integers(n).astype(f"i{np.dtype(kind).itemsize}").view(kind)

    def places(self):
        return self.integers(self.integer()).cumsum()

    def words(self):
        n = self.integer()
        taken, self.rest = self.rest[:n], self.rest[n:]
        return taken


def sizes(levels):
    return (4 + levels % 4) * 2.0 ** (levels // 4 - 2)


def tokens(fields):
    counts, lengths = fields.integers(40), fields.integers(40)
    tables = np.split(fields.integers(lengths.sum()), lengths.cumsum()[:-1])
    words, x = fields.words(), 0
    for count, table in zip(counts, tables, strict=True):
        found, n, sums = [0] * count, len(table), [0, *(table**2).cumsum().tolist()]
        if n > 1:
            ends = [int(sums[t] * ((2**24 - n) / sums[n])) + t for t in range(n)] + [2**24]
            for at in range(count):
                while x < 2**32 and words:
                    x = x << 32 | words.pop()
                found[at] = t = max(t for t in range(n) if ends[t] <= x % 2**24)
                x = (x >> 24) * (ends[t + 1] - ends[t]) + x % 2**24 - ends[t]
        yield iter(found)


def layer(fields, neighbours, steps):
    """A missing neighbour is -1."""
    out, size = np.zeros((2, len(neighbours) + 1, len(steps)), np.int64)
    if not len(steps):
        return out[:-1]
    weights, coarse = fields.integers(4 * len(steps)).reshape(4, -1), fields.integer()
    streams, overall = list(tokens(fields)), 0
    bits = (word >> at & 1 for word in fields.words() for at in range(32))
    for i, (a, b, c, d) in enumerate(neighbours):
        local, indices = (3 * size[a] + 3 * size[b] + 2 * size[d]) >> 3, []
        for e in (((13 * local + 3 * overall) >> 4) + 16).tolist():
            t = next(streams[(2 * (e.bit_length() - 5) + int(f"{e:b}"[1])) >> coarse])
            extra, sign = max(t // 2 - 1, 0), -1 if t and next(bits) else 1
            rest = sum(next(bits) << at for at in range(extra))
            indices.append(sign * (((t - 2 * extra) << extra) + rest))
        s = 1024 * np.minimum(np.abs(indices), 16000)
        size[i] = (11 * local + 5 * s) >> 4
        overall += (s - overall) >> min((i + 1).bit_length() - 1, 7)
        out[i] = (((weights * out[[a, b, c, d]]).sum(axis=0) + 16) >> 5) + indices * steps
    return out[:-1]


def unsplit(side):
    if len(side) > 4:
        even, odd = np.split(side, [(len(side) + 1) // 2])
        even, odd, i, j = (
            even / 1.149604398,
            odd * 1.149604398,
            *map(np.arange, (len(even), len(odd))),
        )
        for first, second in ((-0.443506852, -0.882911075), (0.052980118, 1.586134342)):
            even += first * (odd.take(i - 1, 0, mode="clip") + odd.take(i, 0, mode="clip"))
            odd += second * (even[j] + even.take(j + 1, 0, mode="clip"))
        side[::2], side[1::2] = even, odd


def wavelets(fields, shape, k):
    corners = [shape]
    while max(corners[0]) > 4:
        corners.insert(0, tuple((n + 1) // 2 if n > 4 else n for n in corners[0]))
    subbands = [(0, 0, *corners[0])]
    for (r, c), (h, w) in itertools.pairwise(corners):
        subbands += [(0, c, r, w - c), (r, 0, h - r, c), (r, c, h - r, w - c)]
    places, neighbours, before = [], [], None
    for top, left, h, w in (one for one in subbands if one[2] * one[3]):
        own = {place: len(places) + at for at, place in enumerate(np.ndindex(h, w))}
        for r, c in own:
            relative = before[0][r * before[1] // h, c * before[2] // w] if before else -1
            near = (r, c - 1), (r - 1, c), (r - 1, c + 1), None
            neighbours.append([own.get(place, relative) for place in near])
            places.append((top + r, left + c))
        before = own, h, w
    image = np.zeros((*shape, k))
    image[*np.transpose(places)] = layer(fields, neighbours, np.full(k, 16))
    for h, w in corners[1:]:
        unsplit(image[:h, :w].swapaxes(0, 1))
        unsplit(image[:h, :w])
    return np.rint(image)


def palettes(fields, bands, kind):
    lengths = fields.integers(1 if fields.integer() else bands)
    entries = fields.integers(lengths.sum()).cumsum().astype(f"i{kind.itemsize}").view(kind)
    for palette in np.split(entries, lengths.cumsum()[:-1]):
        gaps = np.diff(palette.astype(float) / 2)
        numbers = np.rint(gaps / sorted(gaps)[len(gaps) // 4]).clip(1, 64).cumsum()
        yield from [dict(zip([0, *numbers], palette, strict=True))] * (bands // len(lengths))


def varying(fields, present, bands, kind, seen):
    tables = list(palettes(fields, bands, kind)) if fields.integer() else None
    units, (low, high) = fields.values(bands, "f8"), fields.values(2, "f8")
    scales, k = sizes(fields.integers(bands).cumsum()), fields.integer()
    planned, step = fields.values(2, "f4").tolist()
    near = [[b - n if b >= n else b - 1 for n in (1, 2, 3, 4)] for b in range(bands)]
    spectra = layer(fields, near, sizes(fields.integers(k + 1)))
    pixels, holder, coded, near = list(map(tuple, np.argwhere(present))), {}, [], []
    for at, ((r, c), back) in enumerate(zip(pixels, fields.integers(len(pixels)), strict=True)):
        holder[r, c] = holder[pixels[at - back]] if back else len(coded)
        if not back:
            around = (r, c - 1), (r - 1, c), (r - 1, c - 1), (r - 1, c + 1)
            other = next((holder[one] for one in around if one in holder), len(coded) - 1)
            near.append([holder.get(one, other) for one in around])
            coded.append((r, c))
    if has_wavelets := fields.integer():
        coefficients = wavelets(fields, present.shape, k)[*np.transpose(coded)]
    else:
        coefficients = layer(fields, near, np.full(k, 16))
    residuals = layer(fields, near, steps) if (steps := fields.integers(bands)).any() else 0
    u = step / 2**24
    sums = np.rint(spectra[:, k] * (planned / 256 / u)) + coefficients @ spectra[:, :k].T
    values = ((np.rint(sums * (scales * u)).clip(-(2**26), 2**26) + residuals) * units).clip(
        low, high
    )
    if tables:
        values = np.array([list(map(dict.get, tables, row)) for row in values])
    used = {"wavelets": has_wavelets, "prediction": not has_wavelets, "palettes": tables}
    used |= {"residuals": steps.any(), "repeats": len(coded) < len(pixels)}
    seen.update(name for name, is_used in used.items() if is_used)
    return values[[holder[pixel] for pixel in pixels]].astype(kind)


def fill_tile(fields, out, seen):
    bands, kind, present = out.shape[2], out.dtype, np.ones(out.shape[:2], bool)
    present.flat[blank := fields.places()] = False
    stored = fields.places()
    spectra = fields.values(len(stored) * bands, kind).reshape(-1, bands)
    out[~present] = spectra[stored.searchsorted(np.arange(len(blank)), "right") - 1]
    if present.any():
        pixels, constant = out[present], fields.places()
        pixels[:, constant] = fields.values(len(constant), kind)
        if len(others := np.setdiff1d(np.arange(bands), constant)):
            pixels[:, others] = varying(fields, present, len(others), kind, seen)
        places = fields.places()
        pixels.flat[places] = fields.values(len(places), kind)
        out[present] = pixels


def read(data, seen):
    """Return the values in a file's bytes, and add the features that it uses to `seen`."""
    signature, version, length = struct.unpack_from("<4sHI", data)
    assert (signature, version) == (b"\x89HSZ", 2)
    stated = json.loads(zlib.decompress(data[10 : 10 + length]))
    cube, (height, width) = np.zeros(stated["shape"], stated["type"][1:]), stated["tile"]
    corners = [*itertools.product(range(0, len(cube), height), range(0, cube.shape[1], width))]
    at = 10 + length + 8 * len(corners) + 4
    assert struct.unpack_from("<I", data, at - 4)[0] == zlib.crc32(data[: at - 4])
    for number, (r, c) in enumerate(corners):
        size, checksum = struct.unpack_from("<II", data, 10 + length + 8 * number)
        tile, at = data[at : at + size], at + size
        assert zlib.crc32(tile) == checksum
        fill_tile(Fields(tile), cube[r : r + height, c : c + width], seen)
    return cube
