"""The errors that hsilab raises on purpose. Each message gives the cause, then the remedy."""

import difflib
from collections.abc import Iterable

_MOST_LISTED, _FEW = 100, 15


class HsilabError(Exception):
    """The base of every error that hsilab raises on purpose.

    Examples
    --------
    >>> issubclass(InputError, HsilabError), issubclass(BackendError, HsilabError)
    (True, True)
    """


class InputError(HsilabError, ValueError):
    """A file, array, parameter or configuration cannot be used.

    Examples
    --------
    >>> from hsilab import Cube
    >>> Cube([1, 2, 3])
    Traceback (most recent call last):
    hsilab.errors.InputError: A cube has shape (rows, cols, bands), none of them 0; got (3,).
    """


class BackendError(HsilabError, RuntimeError):
    """A backend or device cannot run on this machine.

    Examples
    --------
    >>> from hsilab import rx
    >>> rx([[[1], [2], [4]]], backend="gpu")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    hsilab.errors.BackendError: There is no backend 'gpu'. Choose auto, ...
    """


def unknown(kind: str, name: object, known: Iterable[object], where: str = "") -> InputError:
    """Return the error for a name that is not among `known`, with the likely remedy."""
    choices = list(dict.fromkeys(map(str, known)))
    words = [f"Unknown {kind} {name!r}{f' in {where}' if where else ''}."]
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.5)
    words += [f"Did you mean {choice!r}?" for choice in nearest]
    if not choices:
        words.append(f"It has no {kind}s.")
    elif not nearest or len(choices) <= _FEW:
        more = ", and more" if len(choices) > _MOST_LISTED else ""
        words.append(f"Choose from: {', '.join(choices[:_MOST_LISTED])}{more}.")
    return InputError(" ".join(words))
