"""Typed YAML and JSON documents and lines of text, with errors that name the file and the key."""

import json
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from metatoken_node.errors import MetaTokenError

Schema = TypeVar("Schema", bound=BaseModel)

_MOST_FAULTS_NAMED = 5
LARGEST_YAML_BYTES = 4 << 20
LARGEST_TEXT_BYTES = 512 << 20


class Document(BaseModel):
    """A schema of our own, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def validated(schema: type[Schema], content: Any, source: str | Path) -> Schema:
    """If `source` is a file, validators get its folder as their context."""
    try:
        folder = source.parent if isinstance(source, Path) else None
        return schema.model_validate(content, context=folder)
    except ValidationError as error:
        faults = map(_describe, error.errors()[:_MOST_FAULTS_NAMED])
        raise MetaTokenError(f"{source}: {'; '.join(faults)}") from None


def read_yaml(schema: type[Schema], path: Path) -> Schema:
    return validated(schema, parse_yaml(read_bytes(path, LARGEST_YAML_BYTES), path), path)


def parse_yaml(text: bytes, path: Path) -> Any:
    try:
        yaml = YAML(typ="safe", pure=True)
        root = yaml.compose(text)
        if root and _expanded_bytes(root, {}) > LARGEST_YAML_BYTES:
            raise MetaTokenError(
                f"{path}: its aliases expand past the limit of {LARGEST_YAML_BYTES >> 20} MB"
            )
        content = root and yaml.constructor.construct_document(root)
    except (YAMLError, ValueError, RecursionError) as error:
        detail = " ".join(str(error).split()).replace('in "<byte string>", ', "at ")
        raise MetaTokenError(f"{path}: not valid YAML: {detail}") from None
    return {} if content is None else content


def read_json(schema: type[Schema], path: Path) -> Schema:
    try:
        content = json.loads(read_bytes(path, LARGEST_TEXT_BYTES))
    except (ValueError, RecursionError) as error:
        raise MetaTokenError(f"{path}: not valid JSON: {error}") from None
    return validated(schema, content, path)


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    try:
        text = read_bytes(path, LARGEST_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeError:
        raise MetaTokenError(f"{path}: not UTF-8 text") from None
    return [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]


def write_yaml(content: Any, path: Path) -> None:
    YAML(typ="safe", pure=True).dump(content, path)


def _expanded_bytes(node: Node, known: dict[Node, int]) -> int:
    """About the size that it would have with every alias written out."""
    if node not in known:
        if isinstance(node, ScalarNode):
            known[node] = len(node.value) + 1
        else:
            parts = chain(*node.value) if isinstance(node, MappingNode) else node.value
            known[node] = 1 + sum(_expanded_bytes(each, known) for each in parts)
    return known[node]


def read_bytes(path: Path, largest_bytes: int) -> bytes:
    if (size := path.stat().st_size) > largest_bytes:
        raise MetaTokenError(f"{path}: is {size >> 20} MB; the limit is {largest_bytes >> 20} MB")
    return path.read_bytes()


def _describe(fault: Any) -> str:
    # A tag in angle brackets names one form of a value, and is no key.
    key = ".".join(str(each) for each in fault["loc"] if str(each)[:1] != "<") or "top level"
    if fault["type"] == "extra_forbidden":
        return f"unknown key {key}"
    if fault["type"] == "missing":
        return f"{key} is missing"
    message = "should hold keys and values" if fault["type"] == "model_type" else fault["msg"]
    return f"{key}: {message.removeprefix('Value error, ')} (got {fault['input']!r:.60})"
