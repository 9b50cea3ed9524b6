"""`hsilab devices`."""

from hsilab.errors import BackendError


def devices() -> None:
    """List the backends and devices. For one that cannot run, say what to install."""
    from hsilab.backends import NAMES, open_backend
    from hsilab.backends.selection import device_count

    for name in NAMES:
        try:
            count = device_count(name)
        except BackendError as error:
            print(f"{name:<7} -  {error}")
            continue
        for index in range(count):
            try:
                print(f"{name:<7} {index}  {open_backend(name, index).description}")
            except BackendError as error:
                print(f"{name:<7} {index}  {error}")
