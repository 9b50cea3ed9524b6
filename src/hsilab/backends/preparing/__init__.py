"""Turning a cube, as it is stored, into a matrix of its valid pixels, and results into images."""

from typing import Any, Protocol

from hsilab.backends.base import Matrix, implementations_of
from hsilab.pixels.screening import Bounds
from hsilab.typing import Array


class Uploaded(Protocol):
    """A whole cube on a GPU, in the same layout as it had in the host's memory."""

    def screen(self, bounds: Bounds) -> Array:
        """Return the state of each pixel, as `pixels.screening.screen` does on the host."""

    def spectra_at(self, places: Array) -> Array:
        """Return (n, bands) pixels by their places, which count through the image row by row."""

    def matrix(self, valid: Array, good: Array) -> Matrix:
        """Return a matrix with a row for each valid pixel and a column for each good band."""


class Operations(Protocol):
    def screens_late(self, device: Any) -> bool:
        """Return whether `checked` is cheaper than a pass of `screen`."""

    def checked(self, matrix: Matrix, bounds: tuple[Any, Any], at_once: bool) -> Matrix:
        """Raise `UnusualPixelError` if a pixel lies outside `bounds`, or has no positive value.

        Unless `at_once`, the check may be left to the operation that gets the returned matrix.
        """

    def upload(self, device: Any, data: Any) -> Uploaded | None:
        """Send a whole cube to the device, or return None if the host should prepare it."""

    def screen(self, data: Any, bounds: Bounds) -> Array:
        """Return the state of each pixel of a cube on the host."""

    def gather(self, block: Array, valid: Array, row_starts: Array, good_bands: Array) -> Any:
        """Return the valid pixels and good bands of some image rows, for `Backend.put`."""

    def scatter(
        self, values: Array, valid: Array, row_starts: Array, fill: float, image: Array
    ) -> None:
        """Write a row of `values` to each valid pixel of `image`, and `fill` to the others."""


on = implementations_of(Operations)
