"""Whether a bundle suits a camera, judged without labels."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from metatoken_node.detector import Detector
from metatoken_node.survey.looking import Sample
from metatoken_node.types import SOURCES, Observation, Reason, Score, State

_FRAMES, _FEWEST_FRAMES, _APART_NS = 12, 6, 10**11
# About twice what the drives that chose the shipped bundle show.
_MOST_UNKNOWN, _MOST_BLIND, _MOST_DISAGREEING = 0.4, 0.1, 0.3


class Suitability(NamedTuple):
    frames: int
    unknown: float
    blind: float
    disagreeing: float | None
    """Shares of the regions. The last is where one source votes yes and the other does not."""

    @property
    def advice(self) -> list[str]:
        """Empty if it suits."""
        lines = []
        if self.blind > _MOST_BLIND:
            lines.append(
                "Much of the picture looks spoilt: clean the lens, check the exposure, and keep "
                "the bonnet and any mount out of the regions."
            )
        if self.unknown - self.blind > _MOST_UNKNOWN or (self.disagreeing or 0) > _MOST_DISAGREEING:
            lines.append(
                "The models are unsure of this camera: check the horizon, then label some drives "
                "with `metatoken label` and make a bundle with `metatoken calibrate`."
            )
        return lines

    @property
    def suits(self) -> bool | None:
        """None from too few frames."""
        return not self.advice if self.frames >= _FEWEST_FRAMES else None


def suitability(detector: Detector, samples: Sequence[Sample]) -> Suitability:
    """Each frame is judged alone, by every source."""
    chosen, counts = samples[:: (len(samples) - 1) // _FRAMES + 1], Counter[str]()
    for number, (_, image) in enumerate(chosen):
        view = detector.camera.view(image, number * _APART_NS)
        seen = detector.pipeline.observe(view, has_time=True)
        for verdict in detector.filtering.update(seen, view.stamp_ns).verdicts:
            # A weak yes waits for a second frame, which these never have.
            is_unknown = verdict.state is State.UNKNOWN and verdict.reason is not Reason.UNCONFIRMED
            counts.update(all=1, unknown=is_unknown, blind=verdict.reason is Reason.BLIND)
        if detector.fusion.sources == SOURCES:
            votes = (_votes(detector.fusion.observe(view, [each])) for each in SOURCES)
            counts["disagreeing"] += sum(one != other for one, other in zip(*votes, strict=True))
    unknown, blind, disagreeing = (
        round(counts[name] / counts["all"], 3) for name in ("unknown", "blind", "disagreeing")
    )
    has_both = detector.fusion.sources == SOURCES
    return Suitability(len(chosen), unknown, blind, disagreeing if has_both else None)


def _votes(seen: Observation) -> list[bool]:
    return [
        isinstance(score, Score) and score.p_pedestrian >= seen.thresholds[region.name].yes
        for region, score in zip(seen.regions, seen.scores, strict=True)
    ]
