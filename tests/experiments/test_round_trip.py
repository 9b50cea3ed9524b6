"""The job that compresses a scene, restores it and analyses it."""

import numpy as np
import pytest
from support import mixture

from hsilab import Cube, InputError
from hsilab.experiments.jobs.cases import round_trip as case


@pytest.fixture(autouse=True)
def no_detector(monkeypatch):
    monkeypatch.setattr(case, "detect", lambda cube, backend: cube.data)


@pytest.mark.parametrize("codec", ["jpeg2000", "pca-jpeg2000"])
def test_a_peer_meets_its_ratio_and_gains_from_more_bytes(codec):
    data = mixture(64, 64)[0]
    data[3, 3], data[..., 5] = np.nan, 0
    fine, coarse = (case.round_trip(Cube(data), codec, ratio) for ratio in (8, 20))
    assert (fine["ratio"], coarse["ratio"]) == pytest.approx((8, 20), rel=0.1)
    assert fine["psnr"] > coarse["psnr"] + 1 > 15
    assert np.isnan(fine["scores"][3, 3]).all() and np.isnan(fine["scores"][..., 5]).all()


def test_the_codec_meets_its_psnr_and_a_peer_needs_a_level():
    cube = Cube(mixture()[0])
    assert case.round_trip(cube, level=50)["psnr"] == pytest.approx(50.1, abs=0.1)
    with pytest.raises(InputError, match="needs a level"):
        case.round_trip(cube, "hyca")
