"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class MetaTokenError(Exception):
    """Something that the user can put right. The message names the cause in one line."""


class CorruptImageError(MetaTokenError):
    """The image is missing, cut short, or not an image."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Start the message of any error with where it arose."""
    try:
        yield
    except MetaTokenError as error:
        raise type(error)(f"{source}: {error}") from None


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of packages that the base install leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MetaTokenError(
            f'{feature} needs {error.name}: run pip install ".[{extra}]" in a clone'
        ) from None
