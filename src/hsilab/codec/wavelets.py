"""The 9/7 wavelet transform of a (rows, cols, n) image, as rows for a layer.

It is scaled to be nearly orthogonal, so that one quantiser step suits every level. Each NumPy
operation here is rounded once, so every machine finds the same bits.
"""

from functools import lru_cache

import numpy as np

from hsilab.typing import Array

_LIFTS = (-1.586134342, -0.052980118, 0.882911075, 0.443506852)
_GAIN = 1.149604398
_SMALLEST = 4
"""A side of this many pixels or fewer is not split again."""


def forward(image: Array) -> Array:
    """Return (rows × cols, n) coefficients, from the coarsest to the finest."""
    image = image.astype(float)
    for rows, cols in _sizes(*image.shape[:2]):
        image[:rows, :cols] = _split(_split(image[:rows, :cols]).swapaxes(0, 1)).swapaxes(0, 1)
    return image.reshape(-1, image.shape[2])[layout(*image.shape[:2])[0]]


def inverse(coefficients: Array, shape: tuple[int, ...]) -> Array:
    image = np.empty((*shape, coefficients.shape[1]))
    image.reshape(coefficients.shape)[layout(*shape)[0]] = coefficients
    for rows, cols in reversed(_sizes(*shape)):
        image[:rows, :cols] = _merge(_merge(image[:rows, :cols].swapaxes(0, 1)).swapaxes(0, 1))
    return image


@lru_cache(maxsize=8)
def layout(rows: int, cols: int) -> tuple[Array, Array]:
    """Return where each coefficient lies in the transformed image, and its four neighbours.

    They are the left, upper and upper right ones in its subband, and last a *relative* at the
    same place in an earlier subband, which also stands in for any of the others that is missing.
    """
    places, sizes = np.arange(rows * cols).reshape(rows, cols), _sizes(rows, cols)
    subbands = [places[: _half(sizes[-1][0]), : _half(sizes[-1][1])] if sizes else places]
    for height, width in reversed(sizes):
        top, left = _half(height), _half(width)
        subbands += [places[:top, left:width], places[top:height, :left]]
        subbands += [places[top:height, left:width]]
    subbands = [subband for subband in subbands if subband.size]
    earlier: Array = np.full((1, 1), rows * cols)
    neighbours, start = [], 0
    for subband in subbands:
        (height, width), own = subband.shape, start + np.arange(subband.size).reshape(subband.shape)
        down, along = (
            np.arange(height) * len(earlier) // height,
            np.arange(width) * earlier.shape[1] // width,
        )
        near = np.repeat(earlier[np.ix_(down, along)][..., None], 4, axis=2)
        near[:, 1:, 0], near[1:, :, 1], near[1:, :-1, 2] = own[:, :-1], own[:-1], own[:-1, 1:]
        neighbours.append(near.reshape(-1, 4))
        start, earlier = start + height * width, own
    order = np.concatenate([subband.ravel() for subband in subbands])
    return order, np.concatenate(neighbours).astype(np.int32)


def _half(size: int) -> int:
    return (size + 1) // 2 if size > _SMALLEST else size


def _sizes(rows: int, cols: int) -> list[tuple[int, int]]:
    """Return the size of the corner that each level splits, from the finest level."""
    return [(rows, cols), *_sizes(_half(rows), _half(cols))] if max(rows, cols) > _SMALLEST else []


def _lift(even: Array, odd: Array, stage: int, weight: float) -> None:
    """Add to each odd or each even row a share of the rows beside it. The edges are mirrors."""
    target, source = (even, odd) if stage % 2 else (odd, even)
    padded = np.concatenate([source[: stage % 2], source, source[-1:]])
    shares = padded[: len(target)] + padded[1 : len(target) + 1]
    shares *= weight
    target += shares


def _split(image: Array) -> Array:
    if len(image) <= _SMALLEST:
        return image
    even, odd = image[::2].copy(), image[1::2].copy()
    for stage, weight in enumerate(_LIFTS):
        _lift(even, odd, stage, weight)
    return np.concatenate([even * _GAIN, odd / _GAIN])


def _merge(image: Array) -> Array:
    if len(image) <= _SMALLEST:
        return image
    image, half = np.ascontiguousarray(image), _half(len(image))
    even, odd, merged = image[:half] / _GAIN, image[half:] * _GAIN, np.empty(image.shape)
    for stage, weight in reversed(list(enumerate(_LIFTS))):
        _lift(even, odd, stage, -weight)
    merged[::2], merged[1::2] = even, odd
    return merged
