"""From the names in a configuration to functions: hsilab's own, or anyone's `module:function`."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import hsilab
from hsilab.algorithms import registry
from hsilab.errors import InputError, unknown
from hsilab.experiments.jobs import cases
from hsilab.experiments.jobs.job import REFERENCE
from hsilab.experiments.jobs.outside import source
from hsilab.experiments.jobs.outside.source import Arguments

PLACEMENT = ("backend", "device", "seed")
"""Arguments that come from the job's own axes, for the functions that take them."""


@cache
def resolve(name: str) -> Callable[..., Any]:
    function: Callable[..., Any]
    if REFERENCE.fullmatch(name):
        return _foreign(*name.split(":"))
    special = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    if name not in special and not registry.declaration(getattr(hsilab, name, None)):
        raise unknown("algorithm", name, special + registry.names())
    home = importlib.import_module(f"{cases.__name__}.{name}") if name in special else hsilab
    function = getattr(home, name)
    return function


def _foreign(module_name: str, name: str) -> Callable[..., Any]:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise InputError(
            f"Cannot import {module_name}: {error}. Install that or put it in the working "
            "directory, or name the `python` of an environment that has it."
        ) from error
    functions: dict[str, Callable[..., Any]] = dict(inspect.getmembers(module, callable))
    if name not in functions:
        raise unknown("function", name, functions, module_name)
    return functions[name]


@cache
def arguments(name: str) -> Arguments:
    """Return the function's arguments after the cube."""
    return dict(list(inspect.signature(resolve(name)).parameters.items())[1:])


@cache
def planned_arguments(name: str, is_isolated: bool = False) -> Arguments:
    """Return `arguments`, but read a user's from the source, so that planning does not import it.

    If the source does not show them, an isolated function is checked only when its job runs. Any
    other is imported, as the plan must know whether it takes a backend.
    """
    if not REFERENCE.fullmatch(name):
        return arguments(name)
    file = source.file_of(name, is_isolated)
    try:
        found = source.arguments(file, name) if file else None
    except SyntaxError:  # Its jobs will report this, and other methods' jobs can still run.
        return source.any_keywords()
    if found is None:
        return source.any_keywords() if is_isolated else arguments(name)
    return found


def parameter_names(declared: Arguments) -> list[str]:
    """Return what a configuration may set. Beside `spectra`, `n` says how many to extract."""
    names = [word for word in declared if word not in PLACEMENT]
    return [*names, "n"] if "spectra" in names else names


def takes(declared: Arguments, parameter: str) -> bool:
    takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in declared.values())
    return takes_any or parameter in parameter_names(declared)


def check_parameters(name: str, params: dict[str, Any], declared: Arguments | None = None) -> None:
    """Refuse unknown and missing parameters. Without `declared`, the function is imported."""
    declared = arguments(name) if declared is None else declared
    for key in params:
        if not takes(declared, key):
            raise unknown("parameter", key, parameter_names(declared), name)
    for argument in declared.values():
        is_variadic = argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        is_given = argument.name in params or argument.name in PLACEMENT
        if argument.default is argument.empty and not is_variadic and not is_given:
            raise InputError(f"{name} needs the parameter {argument.name!r}.")


def functions_named(params: dict[str, Any], is_isolated: bool) -> list[str]:
    """Return the functions that parameters name, which run in hsilab's own process.

    An isolated method cannot be given a function, so only its extractor of `spectra` counts.
    """
    return [
        value
        for key, value in params.items()
        if isinstance(value, str)
        and (key == "spectra" or not is_isolated)
        and (REFERENCE.fullmatch(value) or registry.declaration(getattr(hsilab, value, None)))
    ]
