"""How well scores find the true anomalies."""

import numpy as np
from numpy.typing import ArrayLike

from hsilab.errors import InputError
from hsilab.metrics.entries import paired
from hsilab.typing import Array


def roc(scores: ArrayLike, anomalies: ArrayLike) -> tuple[Array, Array]:
    """Return a detector's receiver operating characteristic.

    At a threshold t, the detection rate is the share of the anomalies that score at least t. The
    false-alarm rate is the share of the other pixels that do.

    Parameters
    ----------
    scores : array
        Higher where a pixel is more anomalous.
    anomalies : array of the same shape
        Non-zero at the true anomalies.

    Returns
    -------
    false_alarms, detections : arrays
        The two rates at every threshold, from (0, 0) to (1, 1).

    References
    ----------
    Fawcett, T. (2006). An introduction to ROC analysis. Pattern Recognition Letters 27(8),
    861-874. doi:10.1016/j.patrec.2005.10.010

    Examples
    --------
    >>> [rates.tolist() for rates in roc([3, 2, 1], [1, 0, 1])]
    [[0.0, 0.0, 1.0, 1.0], [0.0, 0.5, 0.5, 1.0]]
    """
    scores, anomalies = paired(scores, anomalies)
    order = np.argsort(-scores, kind="stable")
    scores, hits = scores[order], anomalies[order] != 0
    if hits.all() or not hits.any():
        raise InputError("The truth must mark some valid pixels as anomalies, but not all.")
    last_of_ties = np.append(scores[1:] != scores[:-1], True)
    false, true = (np.append(0, kind.cumsum()[last_of_ties] / kind.sum()) for kind in (~hits, hits))
    return false, true


def auc(scores: ArrayLike, anomalies: ArrayLike) -> float:
    """Return the area under the `roc` curve.

    Parameters
    ----------
    scores, anomalies : arrays
        As for `roc`.

    Returns
    -------
    float
        The chance that an anomaly scores above another pixel. A tie counts as half.

    References
    ----------
    Fawcett, T. (2006). An introduction to ROC analysis. Pattern Recognition Letters 27(8),
    861-874. doi:10.1016/j.patrec.2005.10.010

    Examples
    --------
    >>> auc([np.inf, 2, 1], [1, 0, 1])
    0.5
    """
    false, true = roc(scores, anomalies)
    return float(np.trapezoid(true, false))


def detection_rate(scores: ArrayLike, anomalies: ArrayLike, false_alarm: float) -> float:
    """Return the largest share of the anomalies that is found within a false-alarm rate.

    Parameters
    ----------
    scores, anomalies : arrays
        As for `roc`.
    false_alarm : float
        The share of the other pixels that may be flagged, from 0 to 1.

    Returns
    -------
    float

    References
    ----------
    Fawcett, T. (2006). An introduction to ROC analysis. Pattern Recognition Letters 27(8),
    861-874. doi:10.1016/j.patrec.2005.10.010

    Examples
    --------
    >>> detection_rate([3, 2, 1], [1, 0, 1], 0.01)
    0.5
    """
    if not 0 <= false_alarm <= 1:
        raise InputError(f"false_alarm must be a number from 0 to 1; got {false_alarm!r}.")
    false, true = roc(scores, anomalies)
    return float(true[false <= false_alarm].max())
