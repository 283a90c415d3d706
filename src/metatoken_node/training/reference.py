"""DETR-R50, a conventional detector: the mark to compare with, and a source of proposed labels."""

import hashlib
import json
from pathlib import Path

import numpy as np

from metatoken_node.camera.mosaic import resized
from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.system.files import built_once, cache_folder
from metatoken_node.types import Box, Pedestrian, Pixels

with needing_extra("reference", "DETR"):
    import torch
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig, logging

HUB_ID = "facebook/detr-resnet-50"
_SHORT_SIDE_PX, _LONG_SIDE_PX = 800, 1333
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_LEAST_SCORE = 0.05
# The checkpoint names its backbone as timm does. With transformers' own ResNet in its place,
# neither timm nor torchvision is needed.
_STAGE = r"backbone\.conv_encoder\.model\.layer{}\.(\d+)\.{}"
_PARTS = {
    **{f"conv{n + 1}": f"layer.{n}.convolution" for n in range(3)},
    **{f"bn{n + 1}": f"layer.{n}.normalization" for n in range(3)},
    "downsample.0": "shortcut.convolution",
    "downsample.1": "shortcut.normalization",
}
_RENAMED = {
    r"backbone\.conv_encoder\.model\.conv1": "backbone.model.embedder.embedder.convolution",
    r"backbone\.conv_encoder\.model\.bn1": "backbone.model.embedder.embedder.normalization",
    **{
        _STAGE.format(stage + 1, old): rf"backbone.model.encoder.stages.{stage}.layers.\1.{new}"
        for stage in range(4)
        for old, new in _PARTS.items()
    },
}


class ReferenceDetector:
    """Its boxes are cached by image, as the model's outputs are."""

    def __init__(self) -> None:
        logging.set_verbosity_error()  # It would list the unused counters of batch norm.
        logging.disable_progress_bar()
        try:
            config = DetrConfig.from_pretrained(HUB_ID)
            config.backbone_config = ResNetConfig(out_features=["stage4"])
            self._model, loaded = DetrForObjectDetection.from_pretrained(
                HUB_ID, config=config, key_mapping=_RENAMED, output_loading_info=True
            )
        except OSError as error:
            raise MetaTokenError(f"cannot load {HUB_ID} ({' '.join(str(error).split())})") from None
        if loaded["missing_keys"]:
            raise MetaTokenError(f"{HUB_ID} has no weights for {min(loaded['missing_keys'])}")

    def people(self, image: Pixels) -> list[Pedestrian]:
        name = hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()[:24]

        def write(path: Path) -> None:
            path.write_text(json.dumps(self._detect(image)))

        path = built_once(cache_folder() / "outputs" / "detr-resnet-50" / f"{name}.json", write)
        return [Pedestrian(Box(*row[:4]), row[4]) for row in json.loads(path.read_bytes())]

    def _detect(self, image: Pixels) -> list[list[float]]:
        """Rows of left, top, right, bottom and score."""
        size = np.array(image.shape[1::-1])
        scale = min(_SHORT_SIDE_PX / size.min(), _LONG_SIDE_PX / size.max())
        pixels = resized(image, *np.round(size * scale).astype(int).tolist())
        batch = torch.from_numpy((pixels / np.float32(255) - _MEAN) / _DEVIATION)[None]
        with torch.inference_mode():
            output = self._model(pixel_values=batch.permute(0, 3, 1, 2))
        scores = output.logits[0].softmax(-1)[:, self._model.config.label2id["person"]].numpy()
        centres, sides = np.split(output.pred_boxes[0].numpy(), 2, axis=1)
        boxes = np.clip([centres - sides / 2, centres + sides / 2], 0, 1) * size
        return list(np.column_stack([*boxes, scores])[scores >= _LEAST_SCORE].tolist())
