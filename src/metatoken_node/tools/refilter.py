"""Judge saved observations again, without the model."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from metatoken_node.camera.regions import NOTHING_SEEN
from metatoken_node.config import Config, FilterConfig
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.fusion.watchdog import Watchdog
from metatoken_node.messages import reading
from metatoken_node.messages.bag_types import OBSERVATION, decode_observation
from metatoken_node.outputs import names, results
from metatoken_node.outputs.destination import superseding
from metatoken_node.outputs.observations import ObservationFile, read_steps
from metatoken_node.outputs.provenance import check_observed, check_settings
from metatoken_node.outputs.report.pictures import saved_clips
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings.bags.camera import choose_topic
from metatoken_node.recordings.bags.storage import Bag, is_bag
from metatoken_node.recordings.frames import Damage
from metatoken_node.system.files import as_text
from metatoken_node.system.stopping import closing_whole, uninterrupted
from metatoken_node.types import FrameResult, Reason, State

_FRAMES_CHECKED_AHEAD = 100
_Judged = Iterator[tuple[Step, FrameResult]]
_log = logging.getLogger(__name__)


class SavedRun:
    """A replay's results, or a bag of the detector's observations."""

    def __init__(self, source: Path, topic: str | None, camera: str = "") -> None:
        """Without a `topic`, a bag of several cameras' observations is read for `camera`."""
        if not source.exists():
            raise MetaTokenError(f"{source}: no such file or folder")
        self.source, self._topic, self.damage = source, topic, Damage()
        self._lines = source / names.OBSERVATIONS if source.is_dir() else source
        # Results may lie beside the recording that they came from, which makes the folder no bag.
        is_results = source.is_dir() and self._lines.exists()
        self._bag = Bag(source, self.damage.report) if is_bag(source) and not is_results else None
        self._report = self._lines.with_name(names.REPORT)
        self.observation_files = self._bag.files() if self._bag else [self._lines]
        self.files = self.observation_files + ([] if self._bag else [self._report])
        for each in self._bag.topics(OBSERVATION) if self._bag and camera and not topic else ():
            if each.name.endswith(f"metatoken/{camera}/observations"):
                self._topic = each.name

    def clips(self) -> Iterator[str]:
        # Decided now, since the report that is about to be written may take this very name.
        return saved_clips(self._report) if not self._bag and self._report.is_file() else iter(())

    @property
    def is_numbered(self) -> bool:
        """Whether its steps bear the numbers of the recording's frames."""
        return not self._bag

    def judged(self, config: Config) -> _Judged:
        """A node may have been started again, with other settings, while the bag was recording."""
        checked = {""}
        for step, result in self._filtered(config.filter):
            if step.observation.settings not in checked:
                with naming(self.source):
                    check_settings(config, step.observation.settings)
                checked.add(step.observation.settings)
            yield step, result

    def _filtered(self, config: FilterConfig) -> _Judged:
        if self._bag:
            return _from_bag(self._bag, self._topic, config)
        filtering, steps = Filtering(config), read_steps(self._lines, self.damage.report)
        return ((each, filtering.update(each.observation, each.stamp_ns)) for each in steps)


def refilter(saved: SavedRun, config: Config, folder: Path) -> Counter[State]:
    run = saved.judged(config)
    if not (first := list(islice(run, _FRAMES_CHECKED_AHEAD))):
        raise MetaTokenError(f"{saved.source}: holds no observations")
    seen = [step.observation for step, _ in first if any(step.observation.size)]
    if seen and not seen[0].settings and (unknown := check_observed(config, seen)):
        _log.warning("Taken as the run had them, which it did not save: %s", ", ".join(unknown))
    title, clips = as_text(saved.source.absolute().name), saved.clips()
    with (
        superseding([folder / name for name in names.OF_REFILTER]),
        closing_whole(results.VerdictFiles(folder, title, clips)) as files,
        closing_whole(ObservationFile(folder / names.REFILTERED)) as copy,
    ):
        for step, result in chain(first, run):
            with uninterrupted():
                files.write(step, result)
                copy.write(step, result)
        files.finish(saved.damage)
    return files.states


def _from_bag(bag: Bag, topic: str | None, config: FilterConfig) -> _Judged:
    """As the filter node does, with the recorder's clock for its steady one."""
    chosen = choose_topic(bag, bag.topics(OBSERVATION), topic, "observations")
    filtering, watchdog = Filtering(config), Watchdog(round(config.deadline_s * 1e9))
    observation, stamp_ns = NOTHING_SEEN, 0
    for number, entry in enumerate(bag.entries([chosen])):
        message, problem = decode_observation(entry.data), None
        try:
            observation = reading.read_observation(message)
        except (ValueError, AttributeError):
            observation, problem = observation.voided(Reason.FAULT), "the observation is damaged"
        stamp_ns = reading.to_ns(message.header.stamp) if message else stamp_ns
        late = message and watchdog.admit(stamp_ns, reading.to_ns(message.sent), entry.logged_ns)
        result = (filtering.overrule if late else filtering.update)(observation, stamp_ns)
        yield Step(number, stamp_ns, observation, None, late or problem), result
