"""Stock llama.cpp at its best: one tile a region, an f16 projector and flash attention."""

import ctypes
from collections.abc import Sequence

import llama_cpp
import numpy as np
from llama_cpp import mtmd_cpp as mtmd

from metatoken_node.config import ModelConfig
from metatoken_node.sources.vlm.projector import Projector
from metatoken_node.sources.vlm.store import model_store
from metatoken_node.types import Floats, Pixels, Region

_CONTEXT_TOKENS = 1024
_BATCH_TOKENS = 512


class Baseline:
    """Asks the detector's question through llama.cpp's `mtmd` library, region by region."""

    def __init__(self, config: ModelConfig) -> None:
        store = model_store(config)
        threads = config.thread_count
        self._llama = llama_cpp.Llama(
            str(store.decoder()),
            n_ctx=_CONTEXT_TOKENS,
            n_threads=threads,
            n_threads_batch=threads,
            n_gpu_layers=0 if config.provider == "cpu" else -1,
            flash_attn=True,
            verbose=False,
        )
        self._vision = Projector(store.projector(), self._llama.model, config)
        template = store.preset.template
        self._prefix, self._suffix = (
            self._llama.tokenize(text.encode(), add_bos=False, special=True)
            for text in (
                template.opening + template.before_image,
                template.after_image + config.prompt + template.closing,
            )
        )

    def close(self) -> None:
        self._vision.close()
        self._llama.close()

    def ask(self, image: Pixels, regions: Sequence[Region]) -> list[Floats]:
        """The logits of each region's answer."""
        return [self._logits(image[region.box.window()]) for region in regions]

    @property
    def tokens_per_region(self) -> int:
        return self._llama.n_tokens

    def _logits(self, crop: Pixels) -> Floats:
        self._llama.reset()
        self._llama.eval(self._prefix)
        self._eval_image(crop)
        self._llama.eval(self._suffix)
        logits = llama_cpp.llama_get_logits_ith(self._llama.ctx, -1)
        return np.ctypeslib.as_array(logits, (self._llama.n_vocab(),)).copy()

    def _eval_image(self, crop: Pixels) -> None:
        # mtmd lists at least one slice as well. Encoding the overview alone halves the time.
        with self._vision.overview(crop) as overview:
            end = llama_cpp.llama_pos()
            if mtmd.mtmd_helper_eval_chunk_single(
                self._vision.context,
                self._llama.ctx,
                overview,
                llama_cpp.llama_pos(self._llama.n_tokens),
                llama_cpp.llama_seq_id(0),
                _BATCH_TOKENS,
                False,
                ctypes.pointer(end),
            ):
                raise RuntimeError("mtmd cannot encode the image")
            self._llama.n_tokens = end.value
