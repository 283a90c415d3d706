"""Filtering: observations and the time in, verdicts out."""

from dataclasses import replace

from metatoken_node.config import FilterConfig
from metatoken_node.temporal.frozen import FrozenCheck
from metatoken_node.temporal.votes import Votes
from metatoken_node.types import (
    FrameResult,
    Observation,
    Pedestrian,
    Reason,
    Region,
    Score,
    State,
    Verdict,
)


class Filtering:
    """Holds the history of one camera."""

    def __init__(self, config: FilterConfig) -> None:
        self._config = config
        self._votes = Votes(round(config.vote_lifetime_s * 1e9))
        self._frozen = FrozenCheck(round(config.frozen_after_s * 1e9))

    def update(self, observation: Observation, stamp_ns: int) -> FrameResult:
        bounds = {
            band: self._config.thresholds(band, each)
            for band, each in observation.thresholds.items()
        }
        observation = replace(observation, thresholds=bounds)
        repeat = self._frozen.update(observation.fingerprint, stamp_ns)
        self._votes.expire(stamp_ns)
        if repeat:  # A picture seen twice votes once, and cannot confirm itself.
            self._votes.retract()
        verdicts, yes = [], set()
        for region, score in zip(observation.regions, observation.scores, strict=True):
            if isinstance(score, Reason):
                verdicts.append(Verdict(region, State.UNKNOWN, score, None))
            elif repeat == "frozen":
                verdicts.append(Verdict(region, State.UNKNOWN, Reason.STALE, None))
            elif score.p_pedestrian >= observation.thresholds[region.band].yes:
                yes.add(region.name)
                verdicts.append(self._after_yes(region, score, observation))
            else:
                verdicts.append(self._after_no(region, score, observation))
        self._votes.record(stamp_ns, yes)
        pedestrians = tuple(
            Pedestrian(verdict.region.box, verdict.score.p_pedestrian)
            for verdict in verdicts
            if verdict.state is State.PEDESTRIAN and verdict.score
        )
        return FrameResult(stamp_ns, tuple(verdicts), observation.horizon, pedestrians, bounds)

    def overrule(self, observation: Observation, stamp_ns: int) -> FrameResult:
        """For an observation that is too old, or whose clock jumped. No vote survives it."""
        self._frozen.update(observation.fingerprint, stamp_ns)
        self._votes.forget()
        return overruled(observation, stamp_ns)

    def _after_yes(self, region: Region, score: Score, observation: Observation) -> Verdict:
        is_weak = score.p_pedestrian < observation.thresholds[region.band].strong
        waits = self._config.plausibility and is_weak
        if waits and not self._votes.confirm(region, observation.regions):
            return Verdict(region, State.UNKNOWN, Reason.UNCONFIRMED, score, "plausibility")
        return Verdict(region, State.PEDESTRIAN, None, score)

    def _after_no(self, region: Region, score: Score, observation: Observation) -> Verdict:
        if self._config.thv2 and self._votes.hold(region):
            return Verdict(region, State.PEDESTRIAN, None, score, "thv2")
        if score.p_pedestrian < observation.thresholds[region.band].clear:
            return Verdict(region, State.CLEAR, None, score)
        return Verdict(region, State.UNKNOWN, Reason.DOUBTFUL, score)


def overruled(observation: Observation, stamp_ns: int) -> FrameResult:
    """The watchdog's verdict on these regions."""
    verdicts = (
        Verdict(region, State.UNKNOWN, Reason.STALE, None, "watchdog")
        for region in observation.regions
    )
    return FrameResult(stamp_ns, tuple(verdicts), observation.horizon)
