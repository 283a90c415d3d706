"""The primary's messages in a bag, each with the frame whose stamp it bears."""

from collections.abc import Sequence

import numpy as np

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.primary import KINDS, SAME_STAMP_NS, read_primary
from metatoken_node.recordings.bags.camera import BagCamera, choose_topic
from metatoken_node.recordings.primary.answers import Answers
from metatoken_node.types import PrimaryBoxes

# Stamps of another clock also fall near a frame's now and then.
_LEAST_MATCHED = 0.25


def read_topic(recording: BagCamera, name: str | None) -> Answers:
    bag = recording.bag
    for other in bag.counts:
        if name and other.name.strip("/") == name.strip("/") and other.kind not in KINDS:
            raise MetaTokenError(
                f"{bag.path}: {other.name} is {other.kind}; a primary is one of {', '.join(KINDS)}"
            )
    others = [each for each in bag.topics(*KINDS) if name or "/metatoken/" not in f"/{each.name}"]
    topic = choose_topic(bag, others, name, "detection", "--primary")
    messages: list[tuple[int, int, PrimaryBoxes]] = []
    unread = 0
    for entry in bag.entries([topic]):
        if read := read_primary(entry.data, topic.kind, entry.encoding == "ros1"):
            messages.append((read[0], entry.logged_ns, read[1]))
        unread += not read
    if not messages:
        raise MetaTokenError(
            f"{bag.path}: no message on {topic.name} has a known {topic.kind} form"
        )
    messages.sort(key=lambda each: each[0])
    stamps_ns, logged_ns = (np.array([each[at] for each in messages]) for at in (0, 1))
    boxes, latencies_s, frames_ns = {}, {}, []
    for number, frame in enumerate(recording):
        frames_ns.append(frame.stamp_ns)
        window = frame.stamp_ns - SAME_STAMP_NS, frame.stamp_ns + SAME_STAMP_NS + 1
        start, end = np.searchsorted(stamps_ns, window)
        if start < end:
            # After a clock has jumped back, stamps come twice.
            delays_ns = logged_ns[start:end] - (frame.logged_ns or 0)
            nearest = np.argmin(abs(delays_ns))
            boxes[number] = messages[start + nearest][2]
            latencies_s[number] = float(delays_ns[nearest] / 1e9)
    is_few = len(boxes) < _LEAST_MATCHED * min(len(frames_ns), len(messages))
    if is_few and not np.isin(stamps_ns, frames_ns).any():
        raise MetaTokenError(f"{bag.path}: {topic.name} {_why_unmatched(stamps_ns, frames_ns)}")
    notices = (f"{unread} messages on {topic.name} are damaged, and count as gaps",) * bool(unread)
    return Answers(topic.name, boxes, latencies_s, notices)


def _why_unmatched(stamps_ns: np.ndarray, frames_ns: Sequence[int]) -> str:
    if not stamps_ns.any():
        return "has no stamps; the primary must copy each image's header"
    apart_s = (np.median(stamps_ns) - np.median(frames_ns)) / 1e9
    if stamps_ns[0] > max(frames_ns) or stamps_ns[-1] < min(frames_ns):
        return f"has stamps from another clock, {apart_s:+.3f} s from the images'"
    return (
        "has stamps that are not the images': another clock, another camera or the time of "
        "publishing; the primary must copy each image's header"
    )
