"""CLIPScore, from a CLIP model that the user names."""

from dataclasses import replace

from metatoken_node.captions.bundle import CLIP
from metatoken_node.captions.captioner import Caption
from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.sources.vlm.metatoken import clip_score
from metatoken_node.types import Pixels

with needing_extra("reference", "CLIPScore"):
    import torch
    from transformers import CLIPModel, CLIPProcessor


class Clip:
    def __init__(self, name: str) -> None:
        try:
            self._model = CLIPModel.from_pretrained(name)
            self._processor = CLIPProcessor.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise MetaTokenError(f"describe.clip: {' '.join(str(error).split())}") from None

    def scored(self, caption: Caption, image: Pixels) -> Caption:
        """The caption, with each mention's CLIPScore among its features."""
        if not (categories := sorted({each.category for each in caption.names})):
            return caption
        inputs = self._processor(
            text=[f"a photo of a {each}" for each in categories],
            images=torch.tensor(image).permute(2, 0, 1),
            input_data_format="channels_first",
            padding=True,
            return_tensors="pt",
        )
        with torch.inference_mode():
            output = self._model(**inputs)
        texts = dict(zip(categories, output.text_embeds.numpy(), strict=True))
        features = [
            row | {CLIP: clip_score(output.image_embeds[0].numpy(), texts[name.category])}
            for name, row in zip(caption.names, caption.features, strict=True)
        ]
        return replace(caption, features=features)
