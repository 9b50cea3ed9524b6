"""Keeping GDAL off the network, whatever a file tells it to open.

A raster can name other rasters in many places: a mask, overviews, a label or a VRT. GDAL opens
them with any of its drivers, so no check of names is complete. But its web drivers, and those of
netCDF and PROJ, all connect through libcurl. A request fails before it connects to anything if
libcurl is told to use a proxy of an unknown kind, and to exempt no host from it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

DEAD_PROXY = "offline://"
_PROXIES = ("http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
_SETTINGS = dict.fromkeys(_PROXIES, DEAD_PROXY) | {"no_proxy": "", "NO_PROXY": ""}

_lock = threading.Lock()
_readers = 0


@contextmanager
def libcurl_blocked() -> Iterator[None]:
    """Make libcurl's requests fail until the last thread has left this block.

    `os.putenv` does not change `os.environ`, so Python's own web clients are not affected.
    """
    global _readers
    # Adding or removing a variable can crash a thread that reads another. So only ALL_PROXY,
    # which libcurl falls back on, is ever added, and it is afterwards left empty.
    names = [name for name in _SETTINGS if name in os.environ or name == "ALL_PROXY"]
    with _lock:
        _readers += 1
        for name in names:
            os.putenv(name, _SETTINGS[name])
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            for name in () if _readers else names:
                os.putenv(name, os.environ.get(name, ""))
