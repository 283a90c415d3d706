"""Values on the command line, as people type them."""

import argparse
import re
from collections.abc import Callable
from datetime import timedelta


def rate(text: str) -> float:
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not a rate like 0.1 or 10%")
    return value


def within(low: float, high: float, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    return number


def size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d{2,4})x(\d{2,4})", text.lower())):
        raise argparse.ArgumentTypeError(f"{text} is not a size like 1920x1080")
    return int(sides[1]), int(sides[2])


def position(text: str) -> int | timedelta:
    if text.isdecimal():
        return int(text)
    if seconds := re.fullmatch(r"(\d{1,9}(\.\d*)?|\.\d+) ?s", text.lower()):
        return timedelta(seconds=float(seconds[1]))
    raise argparse.ArgumentTypeError(f"{text} is neither a frame, like 120, nor a time, like 12.5s")


def names(text: str) -> list[str]:
    return text.split(",")
