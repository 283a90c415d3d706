"""Compare a primary's boxes with what we saw of a recording, and write where they differ."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from metatoken_node.audit.alignment import Alignment
from metatoken_node.audit.judging import Comparison, Judge
from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs import results
from metatoken_node.outputs.audit_files import AuditFiles
from metatoken_node.outputs.coco import CocoFolder, Proposal
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings import Frame, Recording, Selection
from metatoken_node.recordings.primary import Answers
from metatoken_node.system.files import as_text
from metatoken_node.system.stopping import closing_whole, uninterrupted
from metatoken_node.tools.refilter import SavedRun
from metatoken_node.types import FrameResult, Pixels

_PEOPLE_TO_ALIGN_BY = 300
_EXPORTED_FROM_SCORE = 0.5


@dataclass(frozen=True)
class Audit:
    recording: Recording
    selection: Selection
    saved: SavedRun
    answers: Answers
    config: Config
    """Of one camera."""

    def aligned(self) -> Alignment:
        """Refuses a primary whose boxes cannot be compared with ours."""
        alignment, is_answered = Alignment(self.config.camera()), False
        for step, _, _ in self._steps():
            if (theirs := self.answers.boxes.get(step.number)) and any(step.observation.size):
                alignment.note(step.observation.people, theirs, step.observation.size)
                is_answered = True
            if alignment.people_seen >= _PEOPLE_TO_ALIGN_BY and alignment.is_settled:
                break
        if not is_answered:
            raise MetaTokenError(f"{self.answers.title} answers none of the frames that we saw")
        if problem := alignment.problem():
            raise MetaTokenError(f"{self.answers.title} {problem}")
        return alignment

    def write(self, alignment: Alignment, folder: Path, export: Path | None) -> dict[str, Any]:
        """Gives the summary."""
        recording, answers, judge = self.recording, self.answers, Judge(self.config.filter)
        count = self.selection.count(recording) or recording.frame_count
        title, is_widened = as_text(f"{answers.title} on {recording.title}"), False
        with ExitStack() as opened:
            files = opened.enter_context(closing_whole(AuditFiles(folder, title, count)))
            coco = None
            if export:
                coco = CocoFolder(export, "two detectors").of(recording, self.config.camera())
                opened.enter_context(closing_whole(coco))
            for step, result, frame in tqdm(self._steps(), "Comparing", count, disable=None):
                observation, compared, image = step.observation, None, self._image(step, frame)
                if theirs := answers.boxes.get(step.number):
                    claims = alignment.claims(theirs, observation.size)
                    compared = judge.compare(observation, result, claims)
                with uninterrupted():
                    files.write(step, result, image, compared, answers.latencies_s.get(step.number))
                    if coco and compared and compared.disagreements and image is not None:
                        seconds = step.stamp_ns / 1e9
                        coco.add(step.number, image, _proposals(compared), timestamp=seconds)
                is_widened |= result.horizon is None and any(observation.size)
            notices = [*answers.notices, *recording.damage, *self.saved.damage]
            notices += [results.WIDENED] * is_widened
            about = {"primary": as_text(answers.title), "classes": alignment.classes_found}
            with uninterrupted():
                return files.finish(about, list(dict.fromkeys(notices)))

    def _steps(self) -> Iterator[tuple[Step, FrameResult, Frame]]:
        """The chosen frames that were observed, numbered as the recording has them."""
        frames, is_empty = self.selection.frames(self.recording), True
        current = next(frames, None)
        for step, result in self.saved.judged(self.config):
            while current and self._is_before(*current, step):
                current = next(frames, None)
            if not current:
                break
            number, frame = current
            if frame.stamp_ns == step.stamp_ns:
                yield replace(step, number=number), result, frame
                current, is_empty = next(frames, None), False
            elif self.saved.is_numbered and number == step.number:
                raise self._not_its_own(f"frame {number} has another stamp")
        if is_empty:
            raise self._not_its_own("it has none of the chosen frames")

    def _is_before(self, number: int, frame: Frame, step: Step) -> bool:
        return number < step.number if self.saved.is_numbered else frame.stamp_ns < step.stamp_ns

    def _image(self, step: Step, frame: Frame) -> Pixels | None:
        if step.problem and not step.observation.fingerprint.size:
            return None
        if (image := frame.image) is not None and image.shape[1::-1] != step.observation.size:
            raise self._not_its_own(f"frame {step.number} has another size")
        return image

    def _not_its_own(self, why: str) -> MetaTokenError:
        return MetaTokenError(f"{self.saved.source}: is not a run on {self.recording.path}: {why}")


def _proposals(compared: Comparison) -> Iterator[Proposal]:
    disputed = {each.box for each in compared.disagreements}
    for person, is_found in compared.expected:
        if person.box not in disputed and (is_found or person.track_id):
            is_doubtful = not is_found or person.score < _EXPORTED_FROM_SCORE
            yield Proposal(person.box, person.score, is_doubtful)
    for each in compared.disagreements:
        is_ghost = each.kind == "ghost"
        yield Proposal(each.box, 1 - each.score if is_ghost else each.score, is_ghost, each.kind)
