"""Judge saved observations again, without the model."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from metatoken_node.config import FilterConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.geometry.regions import NOTHING_SEEN
from metatoken_node.messages import reading
from metatoken_node.messages.bag_types import decode
from metatoken_node.outputs import results
from metatoken_node.outputs.observations import read_steps
from metatoken_node.outputs.report.pictures import saved_clips
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings.bags.camera import choose_topic
from metatoken_node.recordings.bags.storage import Bag, is_bag
from metatoken_node.recordings.frames import Damage
from metatoken_node.temporal.filtering import Filtering
from metatoken_node.temporal.watchdog import Watchdog
from metatoken_node.types import FrameResult, Reason, State

_KIND = "metatoken_msgs/msg/Observation"
_Judged = Iterator[tuple[Step, FrameResult]]


def refilter(source: Path, topic: str | None, config: FilterConfig, folder: Path) -> Counter[State]:
    """`source` is a replay's results, or a bag of the detector's observations."""
    damage = Damage()
    if not source.exists():
        raise MetaTokenError(f"{source}: no such file or folder")
    if is_bag(source):
        run, clips = _from_bag(Bag(source, damage.report), topic, config), iter(list[str]())
    else:
        path = source / results.OBSERVATIONS if source.is_dir() else source
        run, clips = _from_file(path, config, damage), saved_clips(path.with_name(results.REPORT))
    if not (first := next(run, None)):
        raise MetaTokenError(f"{source}: holds no observations")
    with closing(results.VerdictFiles(folder, source.absolute().name, clips)) as files:
        for step, result in chain([first], run):
            files.write(step, result)
        files.finish(damage)
    return files.states


def _from_file(path: Path, config: FilterConfig, damage: Damage) -> _Judged:
    filtering = Filtering(config)
    for step in read_steps(path, damage.report):
        yield step, filtering.update(step.observation, step.stamp_ns)


def _from_bag(bag: Bag, topic: str | None, config: FilterConfig) -> _Judged:
    """As the filter node does, with the recorder's clock for its steady one."""
    chosen = choose_topic(bag, bag.topics(_KIND), topic, "observations")
    filtering, watchdog = Filtering(config), Watchdog(round(config.deadline_s * 1e9))
    observation, stamp_ns = NOTHING_SEEN, 0
    for number, entry in enumerate(bag.entries([chosen])):
        message, problem = decode(entry.data, _KIND, False), None
        try:
            observation = reading.read_observation(message)
        except (ValueError, AttributeError):
            observation, problem = observation.voided(Reason.FAULT), "the observation is damaged"
        stamp_ns = reading.to_ns(message.header.stamp) if message else stamp_ns
        late = message and watchdog.admit(stamp_ns, reading.to_ns(message.sent), entry.logged_ns)
        result = (filtering.overrule if late else filtering.update)(observation, stamp_ns)
        yield Step(number, stamp_ns, observation, None, late or problem), result
