"""Learning about a user's function from its source, without importing it.

An import can take many seconds, and can need packages that only the function's environment has.
"""

import ast
import importlib.util
from collections.abc import Iterator
from importlib.machinery import PathFinder
from inspect import Parameter
from pathlib import Path

from hsilab.errors import unknown

Arguments = dict[str, Parameter]
"""A function's arguments after the cube, by name."""


def file_of(reference: str, is_isolated: bool) -> Path | None:
    """Return the file of the module in `module:function`, or None if it is not found.

    A method that runs in another environment is looked for only in the working directory.
    """
    package, *inner = reference.partition(":")[0].split(".")
    spec = None if is_isolated else importlib.util.find_spec(package)
    spec = spec or PathFinder.find_spec(package, [str(Path.cwd())])
    for name in inner:
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or []))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def arguments(file: Path, reference: str) -> Arguments | None:
    """Return the function's arguments, or None unless the file defines it with a plain `def`.

    Raises `SyntaxError` if the file is not Python as this interpreter knows it.
    """
    if file.suffix != ".py":
        return None
    module_name, name = reference.split(":")
    module = ast.parse(file.read_bytes())
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    bound = list(_bound_names(module))
    if not {name, "*", "__getattr__"} & set(bound):
        raise unknown("function", name, functions, module_name)
    if name not in functions or functions[name].decorator_list or bound.count(name) > 1:
        return None
    return dict(list(_parameters(functions[name].args).items())[1:])


def parameter(name: str, is_required: bool) -> Parameter:
    """Describe an argument whose default, if it has one, is not known."""
    default = Parameter.empty if is_required else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default)


def any_keywords() -> Arguments:
    """Describe the arguments of a function that takes whatever it is given."""
    return {"**": Parameter("keywords", Parameter.VAR_KEYWORD)}


def _bound_names(node: ast.AST) -> Iterator[str]:
    """Yield each name that the module's top level defines, imports or assigns."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)


def _parameters(listed: ast.arguments) -> Arguments:
    positional = [*listed.posonlyargs, *listed.args]
    without_default = len(positional) - len(listed.defaults)
    required = {each.arg: index < without_default for index, each in enumerate(positional)}
    required |= {listed.vararg.arg: False} if listed.vararg and not positional else {}
    for each, default in zip(listed.kwonlyargs, listed.kw_defaults, strict=True):
        required[each.arg] = default is None
    found = {name: parameter(name, is_required) for name, is_required in required.items()}
    return found | (any_keywords() if listed.kwarg else {})
