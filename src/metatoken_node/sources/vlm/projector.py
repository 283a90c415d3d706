"""A GGUF vision encoder and projector, on llama.cpp's `mtmd`."""

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp import mtmd_cpp as mtmd

from metatoken_node.camera.mosaic import Layout, resized
from metatoken_node.config import ModelConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.scoring.network import Network
from metatoken_node.sources.vlm.encoder import Encoded
from metatoken_node.sources.vlm.gguf_files import ProjectorFile
from metatoken_node.sources.vlm.llava_mending import mended_tokens
from metatoken_node.types import Floats, Pixels

_SILENT = llama_cpp.llama_log_callback(lambda _level, _text, _user_data: None)


class Projector:
    provider, precision, tiles = "mtmd", "auto", 1

    def __init__(self, path: Path, weights: Any, config: ModelConfig) -> None:
        """`weights` are the language model's."""
        self.graph, self._file = path, ProjectorFile.read(path)
        self.tile_tokens = self._file.most_tokens
        self._width = llama_cpp.llama_model_n_embd(weights)
        mtmd.mtmd_helper_log_set(_SILENT, ctypes.c_void_p())
        options = mtmd.mtmd_context_params_default()
        options.n_threads = config.thread_count
        options.use_gpu = config.provider != "cpu"
        options.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
        if not (context := mtmd.mtmd_init_from_file(bytes(path), weights, options)):
            raise MetaTokenError(f"cannot load {path}: it is damaged, or is another model's")
        self.context = context
        self._release = weakref.finalize(self, mtmd.mtmd_free, context)
        if mtmd.mtmd_decode_use_non_causal(context, None):
            self.close()
            raise MetaTokenError(
                f"{path}: {self._file.kind} needs non-causal attention, which is not supported"
            )

    def takes(self, head: Network) -> bool:
        return False

    def encode(self, tiles: Sequence[Pixels], heads: Sequence[Network | None]) -> list[Encoded]:
        """RGB tiles -> tokens (count, decoder width), and no patches."""
        return [(self._tokens(tile), np.empty((0, 0, 0), np.float32)) for tile in tiles]

    def slots(self, tokens: Sequence[Floats], layout: Layout) -> list[Floats]:
        """A slot is always a whole tile."""
        return list(tokens)

    def close(self) -> None:
        self._release()

    def _tokens(self, tile: Pixels) -> Floats:
        with self.overview(resized(tile, self._file.side_px, self._file.side_px)) as chunk:
            if mtmd.mtmd_encode_chunk(self.context, chunk):
                raise RuntimeError("mtmd cannot encode the image")
            shape = mtmd.mtmd_input_chunk_get_n_tokens(chunk), self._width
            tokens = np.ctypeslib.as_array(mtmd.mtmd_get_output_embd(self.context), shape)
            return mended_tokens(tokens) if self._file.is_llava else np.array(tokens)

    @contextmanager
    def overview(self, image: Pixels) -> Iterator[Any]:
        """The chunk that shows the whole image. Any slices come before it, and are left out."""
        with ExitStack() as owned:
            pixels = np.ctypeslib.as_ctypes(image.flatten())
            bitmap = mtmd.mtmd_bitmap_init(image.shape[1], image.shape[0], pixels)
            chunks = mtmd.mtmd_input_chunks_init()
            if not (bitmap and chunks):
                raise MemoryError
            owned.callback(mtmd.mtmd_bitmap_free, bitmap)
            owned.callback(mtmd.mtmd_input_chunks_free, chunks)
            marker = mtmd.mtmd_default_marker()
            text = ctypes.pointer(mtmd.mtmd_input_text(marker, len(marker), False, True))
            bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap)
            if mtmd.mtmd_tokenize(self.context, chunks, text, bitmaps, 1):
                raise RuntimeError("mtmd cannot prepare the image")
            count = mtmd.mtmd_input_chunks_size(chunks)
            every = (mtmd.mtmd_input_chunks_get(chunks, at) for at in reversed(range(count)))
            yield next(
                each
                for each in every
                if each and mtmd.mtmd_input_chunk_get_type(each) == mtmd.MTMD_INPUT_CHUNK_TYPE_IMAGE
            )
