"""The model's raw answers: as our detector gets them, or by the paper's own recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from metatoken_node.camera.mosaic import TILES, WHOLE, Layout
from metatoken_node.camera.view import View
from metatoken_node.config import ModelConfig
from metatoken_node.sources.evidence import Reply
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.source import reply_of
from metatoken_node.types import Box, Numbers, Region

NO, YES, REFUSAL = range(3)
# The paper words its prompt one way in its method, and another in its Figure 1.
PAPER_PROMPTS = {
    "paper": 'Is there a human pedestrian in this image? Answer only either "yes" or "no".',
    "paper-figure": "Is there a human or part of a human in this image? "
    "Answer ONLY either 'yes' or 'no'.",
}


def paper_model(config: ModelConfig, recipe: str) -> ModelConfig:
    changes = {"prompt": PAPER_PROMPTS[recipe], "layout": "tiles", "merge_patches": False}
    return config.model_copy(update=changes)


@dataclass(frozen=True)
class Recipe:
    model: VisionLanguageModel
    prior: float = 0
    """Taken off the log-odds of yes."""

    def chances(self, reply: Reply) -> Numbers:
        """Of no, yes and any other reply, when the first token is sampled at temperature 1."""
        no, yes = reply.p_yes_or_no * softmax([0, reply.features["yes_margin"] - self.prior])
        return np.array([no, yes, max(1 - reply.p_yes_or_no, 0)])

    def whole_image(self, view: View) -> Numbers:
        return self._asked(view, [Region("whole", "", Box(0, 0, *view.crop.size))], WHOLE)[0]

    def below_horizon(self, view: View) -> list[tuple[Region, Numbers]]:
        """The paper's regions: all below the horizon, halved both ways, and one image each."""
        height = len(view.image)
        top = round((view.framing.horizon or 0.5) * height)
        rows = {"far": (top, (top + height) // 2), "close": ((top + height) // 2, height)}
        regions = [
            replace(each, box=each.box._replace(top=rows[each.band][0], bottom=rows[each.band][1]))
            for each in view.crop.quadrants
        ]
        return list(zip(regions, self._asked(view, regions, TILES), strict=True))

    def _asked(self, view: View, regions: Sequence[Region], layout: Layout) -> list[Numbers]:
        output = self.model.ask(layout.compose(view.image, regions), layout)
        return [self.chances(reply_of(self.model, each)) for each in output.predictions]
