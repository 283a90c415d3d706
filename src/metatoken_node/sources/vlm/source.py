"""The language model as a source: a reply for each quadrant, and the patches that it saw."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from metatoken_node.camera.mosaic import MOSAIC, Layout, brightened
from metatoken_node.camera.view import View
from metatoken_node.config import WatchConfig
from metatoken_node.sources.evidence import Evidence, Hardware, Reply
from metatoken_node.sources.pacing import Pacer
from metatoken_node.sources.vlm.decoder import Prediction
from metatoken_node.sources.vlm.metatoken import answer_features
from metatoken_node.sources.vlm.model import ModelOutput, Request, VisionLanguageModel
from metatoken_node.sources.vlm.patches import EvidenceHead, Patches
from metatoken_node.sources.vlm.questions import Watchlist
from metatoken_node.types import Floats, Pixels, Reason, SourceName


class VlmSource:
    name: SourceName = "vlm"

    def __init__(
        self, model: VisionLanguageModel, heads: Mapping[str, EvidenceHead], watch: WatchConfig
    ) -> None:
        """`heads` are from the cameras' bundles. A camera without one gets no patches."""
        self._model, self._heads = model, heads
        self._watchlist = Watchlist(model, watch) if watch.things else None
        self._pacers: dict[str, Pacer] = defaultdict(lambda: Pacer(watch.rate_hz))
        encoder, layers = model.encoder, model.decoder.offloaded_layers
        self.hardware = Hardware(encoder.provider, encoder.precision, layers, model.batch)

    def observe(self, views: Sequence[View]) -> list[Evidence]:
        watchlists = [self._watchlist if self._is_due(view) else None for view in views]
        requests = list(map(self._request, views, watchlists))
        outputs, batch = list[ModelOutput](), self._model.batch
        for start in range(0, len(views), batch):
            outputs += self._model.ask_all(requests[start : start + batch])
        return list(map(self._evidence, views, watchlists, outputs))

    def _is_due(self, view: View) -> bool:
        return self._pacers[view.camera].is_due(view.stamp_ns)

    def _request(self, view: View, watchlist: Watchlist | None) -> Request:
        head, questions = self._heads.get(view.camera), watchlist.questions if watchlist else ()
        return Request(shown(view, self._model.layout), questions, head.guesser if head else None)

    def _evidence(self, view: View, watchlist: Watchlist | None, output: ModelOutput) -> Evidence:
        evidence, unseen = Evidence.on(view, self.name), None
        # The regions share one pass, so an overflow anywhere taints them all.
        if output.is_finite:
            replies = tuple(reply_of(self._model, each) for each in output.predictions)
            evidence = replace(evidence, replies=replies, gist=gist_of(output))
            if head := self._heads.get(view.camera):
                layout, quadrants = self._model.layout, view.crop.quadrants
                patches = Patches.of(output.patches, head.refiner, quadrants, layout)
                evidence = replace(evidence, patches=patches)
        else:
            evidence, unseen = replace(evidence, fault="its output is not finite"), Reason.FAULT
        if not watchlist:
            return evidence
        return replace(evidence, sightings=watchlist.sightings(view.image, output.answers, unseen))


def gist_of(output: ModelOutput) -> Floats:
    tokens = np.concatenate(output.images)
    return np.concatenate([tokens.mean(axis=0), tokens.std(axis=0)])


def reply_of(model: VisionLanguageModel, prediction: Prediction) -> Reply:
    features = answer_features(prediction.logits, prediction.image_attention)
    return Reply(
        {"yes_margin": model.yes_margin(prediction), **features},
        math.exp(model.yes_or_no(prediction) + features["L"]),
        model.refuses(prediction),
    )


def shown(view: View, layout: Layout) -> Pixels:
    """The picture that the encoder is given."""
    plain = view.mosaic if layout is MOSAIC else layout.compose(view.image, view.crop.quadrants)
    return brightened(plain)
