"""Which objects a text names, by a word list in CHAIR's format."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from metatoken_node.errors import MetaTokenError
from metatoken_node.shipped import CALIBRATION
from metatoken_node.system.documents import read_lines

_WORD = re.compile(r"[^\W_]+")
_IRREGULAR = {
    "man": "men", "child": "children", "person": "people", "mouse": "mice", "goose": "geese",
    "knife": "knives", "calf": "calves", "ox": "oxen",
}  # fmt: skip
# An object's name before one of these is part of another thing's: a bus stop is no bus.
_OTHER_THINGS = frozenset(
    {"stop", "station", "track", "lane", "path", "trail", "crossing", "park", "pole", "slope"}
    | {"resort", "lift", "boot", "suit", "jacket", "gear", "goggle", "equipment", "pad", "paper"}
)
# Before an object's name these only describe it: a baby elephant is no person.
_DESCRIBING = frozenset({"baby", "adult", "mother", "passenger", "individual", "commuter"})
# A fruit or a device only where they stand as nouns.
_MOSTLY_ADJECTIVES = frozenset({"orange", "remote", "individual", "human"})
_BEFORE_NOUN = re.compile(r"\b(an?|the|one|each|another|sliced|peeled|tv) $", re.IGNORECASE)
_AFTER_NOUN = re.compile(r"[.;:)]|$| (is|was|has|in|on|at|next|with|who|that)\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(no|without|(not|n't) \w+ any)( \w+){0,2}( or| nor)? $", re.IGNORECASE)
_LOOK_BACK = 60


class Name(NamedTuple):
    word: str
    """As written."""
    category: str
    start: int
    end: int
    """Of the word, in characters."""


class WordList:
    def __init__(self, categories: Mapping[str, str]) -> None:
        """`categories` gives each lower-case word's."""
        self.words = dict(categories)
        singular = {tuple(_WORD.findall(word)): each for word, each in categories.items()}
        self._forms = {
            (*words[:-1], plural): category
            for words, category in singular.items()
            for plural in _plurals(words[-1])
        } | singular
        self._longest = max(map(len, self._forms))

    @classmethod
    def load(cls, path: Path | None = None) -> "WordList":
        """A line for each category: its name, then its other words, with commas between."""
        path, categories = path or CALIBRATION / "words.txt", dict[str, str]()
        for _, line in read_lines(path):
            words = [" ".join(each.lower().split()) for each in line.split(",")]
            if not (words := list(filter(_WORD.search, words))):
                continue
            # CHAIR's own list gives a few words twice. A category's name always keeps its own line.
            categories = dict.fromkeys(words, words[0]) | categories
            categories |= {words[0]: words[0]}
        if not categories:
            raise MetaTokenError(f"{path}: lists no words")
        return cls(categories)

    def find(self, text: str) -> list[Name]:
        """The longest name wins, and one that is denied, as in "no people", does not count."""
        names, words, at = [], list(_WORD.finditer(text)), 0
        while at < len(words):
            size, name = next(self._names_from(text, words[at : at + self._longest]), (1, None))
            at += size
            if name:
                names.append(name)
        starts = {each.start for each in names}
        return [each for each in names if _is_object(text, each, each.end + 1 in starts)]

    def _names_from(self, text: str, words: list[re.Match[str]]) -> Iterator[tuple[int, Name]]:
        for size in range(len(words), 0, -1):
            start, end = words[0].start(), words[size - 1].end()
            if category := self._forms.get(tuple(re.split("[ -]", text[start:end].lower()))):
                yield size, Name(text[start:end], category, start, end)


def _plurals(word: str) -> Iterator[str]:
    yield word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    if word.endswith("y"):
        yield word[:-1] + "ies"
    for ending, plural in _IRREGULAR.items():
        if word.endswith(ending):
            yield word.removesuffix(ending) + plural


def _is_object(text: str, name: Name, precedes_name: bool) -> bool:
    word, before = name.word.lower(), text[max(name.start - _LOOK_BACK, 0) : name.start]
    after = _WORD.match(text, name.end + 1) if text.startswith(" ", name.end) else None
    if word in _MOSTLY_ADJECTIVES and not (
        _BEFORE_NOUN.search(before) and _AFTER_NOUN.match(text, name.end)
    ):
        return False
    is_part = after and after[0].lower().removesuffix("s") in _OTHER_THINGS
    is_describing = after and precedes_name and word in _DESCRIBING
    return not (is_part or is_describing or _DENIAL.search(before))
