"""Finding the details of an image: what differs from its neighbours, or is too small for a line.

Picture the image as a surface. Its *opening* at a pixel is the greatest height at which a level
line that covers the pixel fits under the surface. Its *closing* is the least height at which one
fits over it. Lines are 2·reach + 1 pixels long, and run along rows, columns and both diagonals.
A line may cross no-data or the border, if its centre and most of its pixels are valid.

`values` has a row for each valid pixel, and each of its columns is a separate image. `places` is
the result of `number`. All other results are float32, and have the shape of `values`.
"""

from typing import Any, Protocol

from hsilab.backends.base import Matrix, implementations_of
from hsilab.typing import Array


class Operations(Protocol):
    def number(self, backend: Any, valid: Array, row_starts: Array) -> Matrix:
        """Return an image of each pixel's row in `values`, with −1 at invalid pixels.

        `row_starts` says where each image row begins in `values`.
        """

    def contrasts(self, values: Matrix, places: Matrix) -> Matrix:
        """Return each pixel minus the mean of the valid ones among its four neighbours, or 0."""

    def smoothed(self, values: Matrix, places: Matrix) -> Matrix:
        """Return a vector of `values` with each pixel moved halfway to its neighbours' mean."""

    def residuals(self, values: Matrix, places: Matrix, reach: int) -> Matrix:
        """Return each pixel's height above the opening, minus its depth below the closing.

        It is 0 where no line covers the pixel.
        """

    def openings(self, values: Matrix, places: Matrix, reach: int, fill: float) -> Matrix:
        """Return the opening of a vector of `values`, with `fill` where no line covers a pixel."""


on = implementations_of(Operations)
