"""Scores against ground truth.

An entry is left out if it is NaN or masked in the result or the truth, or infinite in the truth.
An infinite result counts: it is the highest score, or an infinite error.
"""

from hsilab.metrics.detection import auc, detection_rate, roc
from hsilab.metrics.differences import psnr, reconstruction_error, rmse
from hsilab.metrics.segmentation import adjusted_rand, majority_accuracy
from hsilab.metrics.unmixing import match, peak_abundances, sad, sad_per_material, spectral_angles

__all__ = [
    "adjusted_rand",
    "auc",
    "detection_rate",
    "majority_accuracy",
    "match",
    "peak_abundances",
    "psnr",
    "reconstruction_error",
    "rmse",
    "roc",
    "sad",
    "sad_per_material",
    "spectral_angles",
]
