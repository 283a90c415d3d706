"""What a drive would give if the language model looked at every frame, on time or a frame late."""

from metatoken_node.camera.view import View
from metatoken_node.detector import Detector
from metatoken_node.fusion.fusion import Fusion
from metatoken_node.sources.evidence import Evidence
from metatoken_node.types import Observation, SourceName

FRESH, LATE = "fresh", "late"


class OtherSchedules:
    def __init__(self, detector: Detector) -> None:
        self._detector, bundle = detector, detector.fusion.bundle
        self.fresh = Fusion(bundle)
        self._late = Fusion(bundle, deadline_s=detector.config.vlm_deadline_s)

    def observe(self, view: View) -> dict[str, Observation]:
        """After the detector has. Its evidence is used where it is of this very frame."""
        had = self._detector.fusion.evidence_on(view)
        evidence = {name: each for name, each in had.items() if each.stamp_ns == view.stamp_ns}
        self._complete(view, evidence)
        if len(evidence) == 1:
            return {}
        parts: dict[str, Observation] = {
            name: self.fresh.observe(view, [name]) for name in evidence
        }
        self._late.add(evidence["boxes"])
        # As in ROS, a frame with no look before it waits for its own.
        if "vlm" not in self._late.evidence_on(view):
            self._late.add(evidence["vlm"])
        parts |= {FRESH: self.fresh.observe(view), LATE: self._late.observe(view)}
        self._late.add(evidence["vlm"])
        return parts

    def afresh(self, view: View) -> Observation:
        self._complete(view, {})
        return self.fresh.observe(view)

    def _complete(self, view: View, evidence: dict[SourceName, Evidence]) -> None:
        for name, source in self._detector.pipeline.sources.items():
            if name not in evidence:
                [evidence[name]] = source.observe([view])
            self.fresh.add(evidence[name])
