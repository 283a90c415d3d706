"""Values in a document, as people write them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Number = BeforeValidator(_not_boolean)
AnyCase = BeforeValidator(_lower_case)
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
Share = Annotated[float, Field(ge=0, le=1), Number]
