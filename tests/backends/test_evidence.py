import numpy as np
import pytest
from scipy.special import logsumexp

from hsilab.backends import evidence, open_backend


@pytest.fixture
def place(backend):
    with (opened := open_backend(backend, 0)).active():
        yield opened


@pytest.mark.parametrize(("count", "width"), [(1, 1), (700, 5), (20_000, 16)])
def test_log_lengths(place, count, width, monkeypatch):
    monkeypatch.setenv("HSILAB_MEMORY_MB", "1")  # The largest case then takes several runs.
    rng = np.random.default_rng(0)
    values, added = rng.standard_normal((count, width), np.float32), rng.random(count)
    weights, ops = rng.normal(size=(width, width)), evidence.on(place)
    for extra, placed in ((0, None), (added, place.put(added))):
        found = place.get(ops.log_lengths(place.put(values), weights, (4, 8, 16), placed))
        lengths = [np.linalg.norm(values @ weights[:, :end], axis=1) for end in (4, 8, 16)]
        expected = np.log(np.square(lengths) + extra + evidence.FLOOR).sum(axis=0)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_soft_maximum_does_not_overflow(place):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((6, 999), np.float32) * np.geomspace(1e-3, 1e3, 999, dtype="f4")
    weights, offsets = rng.normal(size=(5, 6)), rng.normal(size=5)
    found = evidence.on(place).soft_maximum([*map(place.put, vectors)], weights, offsets)
    expected = logsumexp(np.c_[np.zeros(999), vectors.T @ weights.T + offsets], axis=1)
    assert expected.max() > 1000
    np.testing.assert_allclose(place.get(found), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("shape", "dtype"), [((600,), "f8"), ((600,), "f4"), ((600, 3), "f4")])
def test_blocks_are_joined_and_sampled(place, shape, dtype):
    values, ops = np.random.default_rng(0).random(shape).astype(dtype), evidence.on(place)
    parts = slice(0, 1), slice(1, 300), slice(300, 600)
    joined = ops.join(((rows, place.put(values[rows])) for rows in parts), 600)
    np.testing.assert_array_equal(place.get(joined), values)
    if dtype == "f4":
        rows = np.array([0, 7, 599])
        np.testing.assert_array_equal(ops.sample(joined, rows), values[rows])
        np.testing.assert_array_equal(ops.sampler(place, rows)(joined), values[rows])
