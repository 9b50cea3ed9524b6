"""Calling an algorithm with the options of a command."""

import time
from typing import Any

from hsilab.algorithms import registry
from hsilab.cli import options, progress
from hsilab.cli.request import Request
from hsilab.errors import InputError
from hsilab.experiments.jobs import catalog


def checked(algorithm: str, texts: list[str] | None) -> dict[str, Any]:
    """Parse `--param`, and refuse a misspelt name before any cube is read."""
    params = options.assignments(texts)
    names = catalog.parameter_names(catalog.arguments(algorithm))
    catalog.check_parameters(algorithm, dict.fromkeys(names) | params)
    return params


def call(
    algorithm: str, data: Any, params: dict[str, Any], request: Request, **given: Any
) -> tuple[Any, dict[str, Any]]:
    """Return the result and a record of the call. `given` are arguments left out of the record."""
    function, arguments = catalog.resolve(algorithm), catalog.arguments(algorithm)
    catalog.check_parameters(algorithm, params | given)
    placement = {name: getattr(request.options, name) for name in catalog.PLACEMENT}
    if clash := params.keys() & placement.keys():
        raise InputError(f"Give {min(clash)} as --{min(clash)}, not as a parameter.")
    backend = registry.backend_for(
        function, data.shape, placement["backend"], placement["device"], not request.is_one_of_many
    )
    placement = placement | {"backend": backend.name}
    if backend.name == "numba":  # `auto` may have chosen the CPU, although a GPU was named.
        placement["device"] = 0
    placed = {key: value for key, value in placement.items() if key in arguments}
    start = time.perf_counter()
    with progress.shown():
        result = function(data, **params | given, **placed)
    defaults = {name: a.default for name, a in arguments.items() if a.default is not a.empty}
    return result, {
        "algorithm": algorithm,
        "citation": declared.citation if (declared := registry.declaration(function)) else None,
        "parameters": defaults | params | placed | {"backend": backend.name},
        "seconds": time.perf_counter() - start,
    }
