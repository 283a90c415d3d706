"""Filtering: observations and the time in, verdicts out."""

from collections.abc import Sequence
from dataclasses import replace

from metatoken_node.camera.frozen import FrozenCheck
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.detections import best_in, is_nobody_walking, sure, with_boxes
from metatoken_node.fusion.tracks import Track, Tracks
from metatoken_node.fusion.votes import Votes
from metatoken_node.types import (
    FrameResult,
    Observation,
    Reason,
    Region,
    Score,
    Sighting,
    State,
    Thresholds,
    Verdict,
)

# After a long gap between frames someone may well have left, so this frame has a say in a hold.
_HELD_SHARE_OF_YES = 0.5


class Filtering:
    """Holds the history of one camera."""

    def __init__(self, config: FilterConfig) -> None:
        self._config = config
        self._votes = Votes(round(config.vote_lifetime_s * 1e9))
        self._tracks = Tracks(round(config.vote_lifetime_s * 1e9), config.top_speed_mps)
        self._frozen = FrozenCheck(round(config.frozen_after_s * 1e9))

    def update(self, observation: Observation, stamp_ns: int) -> FrameResult:
        bounds = {
            each.name: self._config.thresholds(each.band, observation.thresholds[each.name])
            for each in observation.regions
            if each.name in observation.thresholds
        }
        repeat = self._frozen.update(observation.fingerprint, stamp_ns, observation.motion)
        self._votes.expire(stamp_ns)
        if repeat:  # A picture seen twice votes once, and cannot confirm itself.
            self._votes.retract()
        if repeat == "frozen":
            scores = (
                each if isinstance(each, Reason) else Reason.STALE for each in observation.scores
            )
            stale = tuple(
                Sighting(each.thing, None, Reason.STALE) for each in observation.sightings
            )
            people = sure(observation.people)
            observation = replace(observation, scores=tuple(scores), people=people, sightings=stale)
        tracks = self._tracks.update(
            observation.people, stamp_ns, observation.size[0], observation.motion
        )
        verdicts, yes = [], set()
        for region, score in zip(observation.regions, observation.scores, strict=True):
            if isinstance(score, Reason):
                verdicts.append(Verdict(region, State.UNKNOWN, score, None))
                continue
            if not score.p_pedestrian >= bounds[region.name].yes:
                verdict = self._after_no(region, score, bounds[region.name], stamp_ns)
            elif self._config.plausibility and is_nobody_walking(region, observation):
                verdict = _unconfirmed(region, score)
            else:
                yes.add(region.name)
                is_plausible = self._is_plausible(region, observation, tracks)
                verdict = self._after_yes(region, score, bounds[region.name], is_plausible)
            if score.unseen and verdict.state is not State.PEDESTRIAN:
                verdict = Verdict(region, State.UNKNOWN, score.unseen, None)
            verdicts.append(verdict)
        self._votes.record(stamp_ns, yes)
        final, pedestrians, doubted = with_boxes(
            verdicts, tracks, self._tracks, observation, stamp_ns
        )
        return FrameResult(
            stamp_ns,
            final,
            observation.horizon,
            pedestrians,
            bounds,
            doubted,
            observation.sightings,
            observation.answer_age_ns,
        )

    def overrule(self, observation: Observation, stamp_ns: int) -> FrameResult:
        """For an observation that is too old, or whose clock jumped. No history survives it."""
        self._frozen.update(observation.fingerprint, stamp_ns, observation.motion)
        self._votes.forget()
        self._tracks.forget()
        return replace(overruled(observation, stamp_ns), pedestrians=sure(observation.people))

    def _is_plausible(
        self, region: Region, observation: Observation, tracks: Sequence[Track]
    ) -> bool:
        """A yes here or next door lately; and, of any boxes here, one that could have got here."""
        own = best_in(region, tracks, observation)
        could_arrive = not own or any(each.is_reachable for each in own)
        return could_arrive and self._votes.confirm(region, observation.regions)

    def _after_yes(
        self, region: Region, score: Score, bounds: Thresholds, is_plausible: bool
    ) -> Verdict:
        if self._config.plausibility and score.p_pedestrian < bounds.strong and not is_plausible:
            return _unconfirmed(region, score)
        return Verdict(region, State.PEDESTRIAN, None, score)

    def _after_no(self, region: Region, score: Score, bounds: Thresholds, stamp_ns: int) -> Verdict:
        if self._config.thv2 and self._votes.hold(region):
            if (
                self._votes.are_fresh(stamp_ns)
                or score.p_pedestrian >= _HELD_SHARE_OF_YES * bounds.yes
            ):
                return Verdict(region, State.PEDESTRIAN, None, score, "thv2")
            return Verdict(region, State.UNKNOWN, Reason.DOUBTFUL, score, "thv2")
        if score.p_pedestrian < bounds.clear:
            return Verdict(region, State.CLEAR, None, score)
        return Verdict(region, State.UNKNOWN, Reason.DOUBTFUL, score)


def _unconfirmed(region: Region, score: Score) -> Verdict:
    return Verdict(region, State.UNKNOWN, Reason.UNCONFIRMED, score, "plausibility")


def overruled(observation: Observation, stamp_ns: int) -> FrameResult:
    """The watchdog's verdict on these regions."""
    verdicts = (
        Verdict(region, State.UNKNOWN, Reason.STALE, None, "watchdog")
        for region in observation.regions
    )
    return FrameResult(stamp_ns, tuple(verdicts), observation.horizon)
