"""Indexing one recording, in any process that can reach it and the index."""

import hashlib
import json
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from metatoken_node.audit.alignment import Alignment
from metatoken_node.audit.judging import Judge
from metatoken_node.config import Config, ScheduleConfig, WatchConfig
from metatoken_node.detector import Detector
from metatoken_node.errors import MetaTokenError
from metatoken_node.fleet import rows
from metatoken_node.fleet.sampling import Given, sampled
from metatoken_node.fleet.tables import DONE, PARTS, Indexed, write_part
from metatoken_node.pipeline import read_bundles, sources_of
from metatoken_node.recordings import Recording, Selection
from metatoken_node.recordings.bags.camera import BagCamera
from metatoken_node.recordings.discovery import reader_for
from metatoken_node.recordings.primary import Answers, read_answers
from metatoken_node.recordings.selection import Numbered
from metatoken_node.sources.models import Models
from metatoken_node.survey.mounting import surveyed
from metatoken_node.system.files import as_text, replacing, visible_children

FRAMES_A_PART = 100
_log = logging.getLogger(__name__)
_EVERY_FRAME = ScheduleConfig(vlm_rate_hz=1000)


class Outcome(NamedTuple):
    path: Path
    frames: int = 0
    """Those that were added."""
    problem: str | None = None


@dataclass(frozen=True)
class Task:
    path: Path
    index: Path
    config: Config
    """Of one camera."""
    rate_hz: float
    topic: str | None = None
    shows_progress: bool = False

    def run(self) -> Outcome:
        """Goes on from the last part that any earlier run has left."""
        try:
            recording = reader_for(self.path, None, self.topic, self.config.camera())
            folder = self.index / PARTS / self._name(recording)
            if (folder / DONE).exists():
                return Outcome(self.path)
            return Outcome(self.path, self._index(recording, folder))
        except (MetaTokenError, OSError) as error:
            return Outcome(self.path, problem=as_text(str(error)))

    def _name(self, recording: Recording) -> str:
        """For the recording, and then for its present content and the settings."""
        files = [(each.name, each.stat()) for each in recording.files if each.is_file()]
        content = [(name, status.st_size, status.st_mtime_ns) for name, status in sorted(files)]
        runs_on = {"threads", "provider", "prepared_only", "folder"}
        sections = self.config.model_dump(
            mode="json",
            include={"cameras", "sources", "model", "boxes", "filter"},
            exclude={"model": runs_on, "boxes": runs_on},
            exclude_defaults=True,
        )
        settings = json.dumps({name: own for name, own in sections.items() if own})
        parts = (os.fsencode(self.path), self.topic), (content, settings, float(self.rate_hz))
        return "-".join(hashlib.sha256(repr(each).encode()).hexdigest()[:16] for each in parts)

    def _index(self, recording: Recording, folder: Path) -> int:
        camera = recording.mounted(self.config.camera())
        config = self.config.with_camera(self.config.camera_name(), camera)
        config = surveyed(config, recording, _models(self.config))
        config = config.model_copy(update={"schedule": _EVERY_FRAME, "watch": WatchConfig()})
        answers = read_answers(recording, camera.primary_topic) if camera.primary_topic else None
        done = visible_children(folder) if folder.exists() else []
        # A part is named for its last frame, which is read again to give the sampling its state.
        start = max((int(each.name) for each in done if each.name.isdecimal()), default=None)
        frames = Selection(start or 0).frames(recording)
        first_ns = next((each.stamp_ns for each in recording), 0)
        hidden = None if self.shows_progress else True
        shown = tqdm(
            frames,
            recording.title,
            recording.frame_count,
            False,
            unit="frame",
            initial=start or 0,
            disable=hidden,
        )
        chosen, count = islice(sampled(shown, self.rate_hz), int(start is not None), None), 0
        detector = Detector(config, lens=recording.lens, models=_models(self.config))
        for first in chosen:
            part = chain([first], islice(chosen, FRAMES_A_PART - 1))
            detector = Detector(config, lens=recording.lens, models=detector.models)
            found = self._rows(detector, recording, part, answers)
            if found["frames"]:
                name = f"{found['frames'][-1]['frame']:09}"
                for row in found["frames"]:
                    row |= {
                        "part": f"{folder.name}/{name}",
                        "time_s": (row["stamp_ns"] - first_ns) / 1e9,
                    }
                write_part(folder / name, found)
                count += len(found["frames"])
        if not (count or done):
            raise MetaTokenError(f"{self.path}: no frame can be decoded")
        regions = [each.name for each in detector.observation.regions]
        with replacing(folder / DONE) as partial:
            topic = recording.topic if isinstance(recording, BagCamera) else self.topic
            about = Indexed(path=str(self.path), topic=topic, regions=regions)
            partial.write_text(json.dumps(dict(about)))
        for scratch in folder.glob(".*"):
            shutil.rmtree(scratch, ignore_errors=True)
        return count

    def _rows(
        self,
        detector: Detector,
        recording: Recording,
        frames: Iterator[Numbered],
        answers: Answers | None,
    ) -> dict[str, list[dict[str, Any]]]:
        """Each part has filters of its own, so that it is the same however it was reached."""
        found: dict[str, list[dict[str, Any]]] = defaultdict(list)
        alignment, judge = Alignment(detector.camera.config), Judge(detector.config.filter)
        for step, result in detector.steps(recording, Given(chosen=frames)):
            seen, view, compared = step.observation, step.view, None
            look = detector.fusion.evidence_on(view).get("vlm") if view else None
            if not (view and look and look.gist is not None):
                _log.warning("%s: frame %d is left out: %s", self.path, step.number, step.problem)
                continue
            if answers and (theirs := answers.boxes.get(step.number)):
                alignment.note(seen.people, theirs, seen.size)
                compared = judge.compare(seen, result, alignment.claims(theirs, seen.size))
            own = {
                "frames": [rows.frame_row(seen, result, compared)],
                "pedestrians": rows.pedestrian_rows(result),
                "objects": rows.object_rows(seen),
                "gists": [{"gist": look.gist.astype("<f2").tobytes()}],
                "pictures": [rows.picture_row(view)],
            }
            keys = {"recording": as_text(str(self.path)), "topic": self.topic, "frame": step.number}
            for name, listed in own.items():
                found[name] += [keys | each for each in listed]
        return found


def check_models(config: Config) -> None:
    """What is wrong with the bundle would otherwise be told of every recording."""
    if "vlm" not in sources_of(read_bundles(config)):
        raise MetaTokenError("an index needs vlm among the sources")


@lru_cache(maxsize=1)
def _loaded(settings: str) -> Models:
    return Models(Config.model_validate_json(settings))


def _models(config: Config) -> Models:
    """A worker keeps them from one task to the next."""
    return _loaded(config.model_dump_json(include={"model", "boxes"}))
