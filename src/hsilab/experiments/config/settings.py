"""Reading and checking the workflow's configuration."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver

from hsilab.errors import InputError, unknown
from hsilab.experiments.config.layout import WORKFLOW

Settings = dict[str, Any]


_TAG = "tag:yaml.org,2002:"
_UNDERSCORE_OR_BINARY = re.compile(r".*_|[-+]?0b")


class _Resolver(VersionedResolver):
    """Reads as text what ruamel.yaml still takes from YAML 1.1: dates, `2020_01`, `0b1` and `=`."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        is_leftover = str(tag) in (f"{_TAG}timestamp", f"{_TAG}value") or (
            kind is ScalarNode and _UNDERSCORE_OR_BINARY.match(value)
        )
        return self.DEFAULT_SCALAR_TAG if is_leftover else tag


class _Constructor(SafeConstructor):
    """Keeps every key as the text that was typed, and refuses a repeated one."""

    def flatten_mapping(self, node: Any) -> None:
        seen = set()
        # After a merge (`<<`), a mapping rightly holds the keys that it overrides twice.
        for key, _ in node.value if not node.merge else []:
            if isinstance(key, ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"{key.value!r} is repeated"
                    raise MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = f"{_TAG}str"
        super().flatten_mapping(node)


def parse(source: str | bytes, name: object) -> Any:
    """Read YAML 1.2, in which `011` is eleven, and `15:23` and `no` are text."""
    reader = YAML(typ="safe", pure=True)
    reader.Resolver, reader.Constructor = _Resolver, _Constructor
    try:
        return reader.load(source)
    except ReaderError as error:
        raise InputError(f"{name} is not valid YAML: it is not UTF-8 text.") from error
    except (MarkedYAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", error)
        raise InputError(f"{name}{place} is not valid YAML: {problem}.") from error


def load(path: Path) -> Settings:
    if not isinstance(found := parse(path.read_bytes(), path) or {}, dict):
        raise InputError(f"{path} must hold `key: value` pairs.")
    return found


@cache
def built_in(name: str) -> Settings:
    """Return the contents of a file under config/."""
    return load(WORKFLOW / "config" / f"{name}.yaml")


def study_names() -> list[str]:
    return sorted(path.stem for path in (WORKFLOW / "config/studies").glob("*.yaml"))


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """Return `base` with `changes`, also in nested mappings. An empty value changes nothing."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(result.get(key), Mapping):
            result[key] = merged(result[key], value)
        elif value is not None or key not in result:
            result[key] = value
    return result


def listed(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def validate(settings: Any, definition: str, source: str, file: str = "config") -> None:
    """Check against a definition of workflow/schemas/FILE.schema.yaml."""
    import jsonschema

    schema = _schema(file) | {"$ref": f"#/$defs/{definition}"}
    errors = jsonschema.Draft202012Validator(schema).iter_errors(settings)
    if (error := jsonschema.exceptions.best_match(errors)) is None:
        return
    place = ".".join([source, *map(str, error.absolute_path)])
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        raise unknown("key", next(key for key in error.instance if key not in known), known, place)
    if error.validator == "enum":
        raise unknown("value", error.instance, map(str, error.validator_value), place)
    raise InputError(f"In {place}: {error.message}.")


@cache
def _schema(file: str) -> Settings:
    return load(WORKFLOW / f"workflow/schemas/{file}.schema.yaml")
