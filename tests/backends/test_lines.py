import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hsilab.backends import lines, open_backend
from hsilab.backends.lines import reference


def filtered(backend, image, valid, fill):
    """Return the contrasts, the residuals, and the first column's openings and smoothing."""
    place = open_backend(backend, 0)
    ops = lines.on(place)
    with place.active():
        places = ops.number(place, valid, np.append(0, valid.sum(axis=1).cumsum()))
        values, first = place.put(image[valid]), place.put(image[valid, 0])
        found = ops.contrasts(values, places), ops.residuals(values, places, 3)
        found += ops.openings(first, places, 10, fill), ops.smoothed(first, places)
        return [place.get(each) for each in found]


def random_image(shape, gaps, seed):
    rng = np.random.default_rng(seed)
    image, valid = rng.random(shape, np.float32), rng.random(shape[:2]) >= gaps
    valid[0, 0] = True
    return image, valid


@settings(max_examples=12)
@example(shape=(70, 110, 17), gaps=0.05, seed=0)
@example(shape=(1, 1, 1), gaps=0, seed=0)
@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70), st.integers(1, 4)),
    gaps=st.sampled_from([0, 0.05, 0.6]),
    seed=st.integers(0, 99),
)
def test_every_backend_matches_scipys_filters(backend, shape, gaps, seed):
    arguments = *random_image(shape, gaps, seed), 0.4
    pairs = zip(filtered(backend, *arguments), filtered("numpy", *arguments), strict=True)
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("gaps", [0, 0.6])
def test_the_reference_follows_the_definitions(gaps):
    image, valid = random_image((13, 18, 1), gaps, 1)
    heights = {(row, col): float(image[row, col, 0]) for row, col in np.argwhere(valid)}
    places = reference.number(None, valid, [len(heights)])

    def covering(pixel, reach):
        """The valid pixels' heights on each allowed line that covers the pixel."""
        for step in np.array([(0, 1), (1, 0), (1, 1), (1, -1)]):
            for centre in pixel + np.arange(-reach, reach + 1)[:, None] * step:
                line = centre + np.arange(-reach, reach + 1)[:, None] * step
                found = [heights[tuple(at)] for at in line if tuple(at) in heights]
                if tuple(centre) in heights and len(found) > reach:
                    yield found

    contrasts, residuals, openings, smoothed = filtered("numpy", image, valid, 0.4)
    for (row, col), own in heights.items():
        at, around = (
            places[row, col],
            [(row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)],
        )
        neighbours = [heights[pixel] for pixel in around if pixel in heights] or [own]
        short = list(covering((row, col), 3)) or [[own]]
        opening = max(map(min, covering((row, col), 10)), default=0.4)
        expected = (
            own - np.mean(neighbours),
            2 * own - max(map(min, short)) - min(map(max, short)),
            opening,
            (own + np.mean(neighbours)) / 2,
        )
        found = contrasts[at, 0], residuals[at, 0], openings[at], smoothed[at]
        assert found == pytest.approx(expected, abs=1e-6)
