"""Protobuf classes from a table of the fields that we read, so that none need be compiled."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

Table = Mapping[str, Mapping[str, tuple[int, str | list[str]]]]
"""By message, each field's number and type. A list marks a repeated field."""


def message_classes(package: str, table: Table) -> dict[str, Any]:
    """By their full names."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package)
    for name, fields in table.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if isinstance(kind, list) else field.LABEL_OPTIONAL
            kind = kind[0] if isinstance(kind, list) else kind
            if kind in table:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return dict(message_factory.GetMessages([file]))
