"""What a user's words ask for: a thing that the box source knows, any other thing, or a scene."""

import re

from metatoken_node.types import CYCLIST, PERSON

_IS_THERE = re.compile(r"(?:is|are) there (.+?)(?: in the (?:image|picture|frame))?\?", re.I)
_ARTICLE = re.compile(r"(?:an?|any|some|the) (.+)", re.I)
_CLASSES = {
    PERSON: "person|persons|people|pedestrians?",
    CYCLIST: "(bi)?cyclists?",
    "bicycle": "bicycles?|bikes?",
    "motorcycle": "motor(cycle|bike)s?",
    "car": "cars?",
    "bus": "bus|buses",
    "truck": "trucks?|lorry|lorries",
    "train": "trains?",
    "traffic light": "traffic (light|signal)s?",
    "stop sign": "stop signs?",
    "dog": "dogs?",
    "horse": "horses?",
    "cow": "cows?",
    "sheep": "sheep",
}
CLASSES = tuple(_CLASSES)
_SCENES = {
    "night|night ?time|at night|dark": "Is it night?",
    "day|day ?time|daylight": "Is it day?",
    "rain|rainy|raining": "Is it raining?",
    "snowy|snowing": "Is it snowing?",
    "fog|foggy": "Is it foggy?",
    "sunny|sunshine": "Is it sunny?",
}
# A dim picture leans to no on both of these, and the lean cancels between them.
_OPPOSITES = {"Is it night?": "Is it day?", "Is it day?": "Is it night?"}


def question_about(thing: str) -> str:
    return thing if thing.endswith("?") else f"Is there {thing} in the image?"


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def as_thing(query: str) -> str:
    """As someone would put it in `watch.things`, where they have typed a bare noun."""
    words = " ".join(query.split())
    is_bare = not (
        words.endswith(("?", "s")) or _ARTICLE.fullmatch(words) or scene_questions(words)
    )
    return with_article(words.lower()) if is_bare else words


def box_class(phrase: str) -> str | None:
    """Only for the plain noun: a red bus is no class."""
    noun = _noun(phrase)
    return next((name for name, forms in _CLASSES.items() if re.fullmatch(forms, noun)), None)


def scene_questions(phrase: str) -> tuple[str, ...]:
    """The question, and then its opposite if it has one. Empty for a thing."""
    words = " ".join(phrase.lower().split())
    bare = re.sub(r"^(is it|it is) |\?$", "", words)
    known = (each for forms, each in _SCENES.items() if re.fullmatch(forms, bare))
    question = next(known, phrase)
    if not question.endswith("?") or _IS_THERE.fullmatch(words):
        return ()
    return (question, _OPPOSITES[question]) if question in _OPPOSITES else (question,)


def _noun(phrase: str) -> str:
    words = " ".join(phrase.lower().split())
    thing = match[1] if (match := _IS_THERE.fullmatch(words)) else words
    return match[1] if (match := _ARTICLE.fullmatch(thing)) else thing
