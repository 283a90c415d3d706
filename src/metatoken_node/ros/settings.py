"""The config schema as a flat list, for ROS parameters and the reference page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from metatoken_node.config import Config
from metatoken_node.system.documents import Document


@dataclass(frozen=True)
class Setting:
    name: str
    """Dotted, such as `filter.thv2`."""
    value: Any
    description: str
    schema: Mapping[str, Any]
    """JSON Schema of the value when it is set."""

    @property
    def bounds(self) -> tuple[float, float] | None:
        if "maximum" not in self.schema:
            return None
        low = self.schema.get("minimum", self.schema.get("exclusiveMinimum"))
        return low, self.schema["maximum"]

    @property
    def allowed(self) -> str:
        if self.bounds:
            low, high = self.bounds
            return (
                f"{low:g} to {high:g}" if "minimum" in self.schema else f"over {low:g}, to {high:g}"
            )
        return ", ".join(self.schema.get("enum", [self.schema["type"]]))


def flatten(config: Config) -> Iterator[Setting]:
    sections: dict[str, Document] = {
        f"cameras.{name}.": each for name, each in config.cameras.items()
    }
    sections[""] = config
    sections |= {f"{name}.": each for name, each in config if isinstance(each, Document)}
    for prefix, section in sections.items():
        values = section.model_dump(mode="json")
        for key, schema in section.model_json_schema()["properties"].items():
            when_set = schema.get("anyOf", schema.get("oneOf", [schema]))[0]
            name, value = f"{prefix}{key}", values[key]
            if not isinstance(value, dict):
                yield Setting(name, value, schema["description"], when_set)
            elif prefix:
                for part, own in _leaves(name, value):
                    kind = "array" if isinstance(own, list) else "number"
                    yield Setting(part, own, schema["description"], {"type": kind})


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, value
        return
    for key, each in value.items():
        yield from _leaves(f"{name}.{key}", each)


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted names to sections. A value where a section belongs is left for the schema to name."""
    tree: dict[str, Any] = {}
    for name in sorted(values, reverse=True):
        *sections, key = name.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[key] = values[name]
    return tree
