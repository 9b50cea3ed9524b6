"""How near spectra are to the true ones, and the convention for comparing abundances."""

import numpy as np
from numpy.typing import ArrayLike

from hsilab.errors import InputError
from hsilab.library import as_spectra
from hsilab.metrics.entries import values_of
from hsilab.typing import Array


def spectral_angles(spectra: ArrayLike, references: ArrayLike) -> Array:
    """Return the angle arccos(x·y / ‖x‖‖y‖) of every pair, over the bands that both have.

    Parameters
    ----------
    spectra : (n, bands) or (bands,) array
    references : (m, bands) or (bands,) array

    Returns
    -------
    (n, m) array
        In radians. A spectrum of zeros is at a right angle to every other. Any two spectra look
        alike on a few bands, so the angle is NaN for a pair that shares fewer than half as many
        bands as some other pair does.

    References
    ----------
    Kruse, F. A. et al. (1993). The spectral image processing system (SIPS): interactive
    visualization and analysis of imaging spectrometer data. Remote Sensing of Environment 44,
    145-163. doi:10.1016/0034-4257(93)90013-N

    Examples
    --------
    >>> np.degrees(spectral_angles([1, 0], [[1, 1], [0, 2]])).round().tolist()
    [[45.0, 90.0]]
    """
    ours, theirs = as_spectra(spectra), as_spectra(references, "The references")
    if ours.shape[1] != theirs.shape[1]:
        raise InputError(
            f"The spectra have {ours.shape[1]} bands, the references {theirs.shape[1]}. "
            "Both need shape (n, bands)."
        )
    has_ours, has_theirs = np.isfinite(ours), np.isfinite(theirs)
    shared = has_ours.astype(float) @ has_theirs.T
    if shared.max() < min(2, ours.shape[1]):
        raise InputError("No spectrum has values at two of the same bands as a reference.")
    ours, theirs = np.where(has_ours, ours, 0), np.where(has_theirs, theirs, 0)
    lengths = np.sqrt((ours**2 @ has_theirs.T) * (has_ours @ theirs.T**2))
    cosines = np.divide(ours @ theirs.T, lengths, np.zeros_like(lengths), where=lengths > 0)
    return np.where(shared >= shared.max() / 2, np.arccos(cosines.clip(-1, 1)), np.nan)


def match(spectra: ArrayLike, references: ArrayLike) -> tuple[Array, Array]:
    """Pair spectra with references, one to one, so that the total angle is least.

    Parameters
    ----------
    spectra, references : arrays
        As for `spectral_angles`.

    Returns
    -------
    ours, theirs : (min(n, m),) arrays
        `spectra[ours[k]]` goes with `references[theirs[k]]`, in the references' order.

    Examples
    --------
    >>> match([[0, 1], [1, 0]], [[5, 1], [1, 5]])[0].tolist()
    [1, 0]
    """
    from scipy.optimize import linear_sum_assignment

    angles = spectral_angles(spectra, references)
    theirs, ours = linear_sum_assignment(np.nan_to_num(angles.T, nan=np.pi * angles.size))
    for own, other in zip(ours, theirs, strict=True):
        if np.isnan(angles[own, other]):
            raise InputError(
                f"spectra[{own}] and references[{other}] have values at too few of the same bands "
                "to be compared. Leave out the one that is short or empty."
            )
    return ours, theirs


def sad_per_material(spectra: ArrayLike, references: ArrayLike) -> Array:
    """Return the spectral angle distance from each reference to the spectrum that it matches.

    Parameters
    ----------
    spectra, references : arrays
        As for `spectral_angles`. They are paired by `match`.

    Returns
    -------
    (m,) array
        In radians, in the references' order. With fewer spectra than references, those that are
        left without a match get NaN.

    References
    ----------
    Kruse, F. A. et al. (1993). The spectral image processing system (SIPS): interactive
    visualization and analysis of imaging spectrometer data. Remote Sensing of Environment 44,
    145-163. doi:10.1016/0034-4257(93)90013-N

    Examples
    --------
    >>> np.degrees(sad_per_material([[0, 1], [1, 1]], [[1, 0], [0, 1]])).round().tolist()
    [45.0, 0.0]
    """
    angles, (ours, theirs) = spectral_angles(spectra, references), match(spectra, references)
    distances = np.full(angles.shape[1], np.nan)
    distances[theirs] = angles[ours, theirs]
    return distances


def sad(spectra: ArrayLike, references: ArrayLike) -> float:
    """Return the mean spectral angle distance of the matched materials.

    Parameters
    ----------
    spectra, references : arrays
        As for `spectral_angles`. They are paired by `match`.

    Returns
    -------
    float
        The mean of `sad_per_material`, in radians.

    References
    ----------
    Kruse, F. A. et al. (1993). The spectral image processing system (SIPS): interactive
    visualization and analysis of imaging spectrometer data. Remote Sensing of Environment 44,
    145-163. doi:10.1016/0034-4257(93)90013-N

    Examples
    --------
    >>> round(sad([[0, 1], [1, 1]], [[1, 0], [0, 1]]), 3)
    0.393
    """
    return float(np.nanmean(sad_per_material(spectra, references)))


def peak_abundances(abundances: ArrayLike, spectra: ArrayLike) -> Array:
    """Convert abundances to the convention of the Samson and Jasper Ridge ground truth.

    Parameters
    ----------
    abundances : (..., n) array
    spectra : (n, bands) array

    Returns
    -------
    (..., n) array
        The shares aₖpₖ / Σ aⱼpⱼ, where pₖ is the peak of spectrum k. They go with the same spectra
        scaled to peak at 1. A negative abundance counts as 0.

    Examples
    --------
    >>> peak_abundances([0.5, 0.5], [[1, 3], [1, 0]]).tolist()
    [0.75, 0.25]
    """
    amounts = values_of(abundances, "The abundances")
    peaks = np.fmax.reduce(as_spectra(spectra), axis=1)
    if amounts.shape[-1:] != peaks.shape:
        raise InputError(
            f"The abundances have shape {amounts.shape}, but {len(peaks)} spectra need "
            f"(..., {len(peaks)})."
        )
    if np.isnan(peaks).any():
        raise InputError(f"spectra[{np.isnan(peaks).argmax()}] has no values, and so no peak.")
    weights = np.maximum(amounts, 0) * peaks
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
