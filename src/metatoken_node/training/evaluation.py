"""Score the detector's verdicts against labelled drives."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from metatoken_node.config import FilterConfig
from metatoken_node.geometry.regions import BANDS, NOTHING_SEEN
from metatoken_node.labels import region_label
from metatoken_node.pipeline import Perception
from metatoken_node.recordings import Selection
from metatoken_node.temporal.filtering import Filtering
from metatoken_node.training.labels import Drive
from metatoken_node.training.metrics import Figures
from metatoken_node.types import Reason, State, Verdict


def evaluate(
    drives: Sequence[Drive], selection: Selection, perception: Perception, config: FilterConfig
) -> dict[str, dict[str, Figures]]:
    """Figures by method, then by band."""
    scored: list[tuple[bool, Verdict]] = []
    for drive in tqdm(drives, unit="drive", disable=None):
        filtering, observation = Filtering(config), NOTHING_SEEN
        for _, frame in selection.frames(drive.recording):
            if frame.labels is None:
                continue
            if frame.image is None:
                observation = observation.voided(Reason.FAULT)
            else:
                observation = perception.observe(frame.image, drive.framing(frame.image))
            for verdict in filtering.update(observation, frame.stamp_ns).verdicts:
                truth = region_label(verdict.region, frame.labels, observation.size[1])
                if truth is not None:
                    scored.append((truth, verdict))

    truths = np.array([truth for truth, _ in scored], bool)
    bands = np.array([verdict.region.band for _, verdict in scored], str)
    states = np.array([verdict.state.value for _, verdict in scored], str)
    methods = {
        "detector": (states == State.PEDESTRIAN.value, states == State.CLEAR.value),
        # Pooled figures flatter: this one never looks at the picture.
        "position only": (bands == "far", bands != "far"),
    }
    parts = {"all": np.ones(len(scored), bool)} | {band: bands == band for band in BANDS}
    return {
        method: {
            part: Figures.of(truths[rows], pedestrian[rows], clear[rows])
            for part, rows in parts.items()
        }
        for method, (pedestrian, clear) in methods.items()
    }
