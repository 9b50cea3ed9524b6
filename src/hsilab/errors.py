"""The errors whose message is written for the user: the cause, then the remedy."""


class HsilabError(Exception):
    """Base of every error that hsilab raises on purpose."""


class InputError(HsilabError, ValueError):
    """A file, array, parameter or configuration that cannot be used."""


class BackendError(HsilabError, RuntimeError):
    """A backend or device that cannot run on this machine."""
