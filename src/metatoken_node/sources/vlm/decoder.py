"""The language model, on llama.cpp: several strands of tokens that share what came before them."""

import logging
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from metatoken_node.config import ModelConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.sources.vlm.tensor_export import TensorExport
from metatoken_node.sources.vlm.vocabulary import Vocabulary
from metatoken_node.sources.vlm.weights import Weights
from metatoken_node.types import Floats

# llama.cpp aborts the process on a larger batch, and would split one above n_ubatch.
_BATCH_TOKENS = 512
_SEQUENCES = 32
_Q8_0_BLOCK = 32

_log = logging.getLogger(__name__)
logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Prediction:
    """The decoder's state as it predicts one token."""

    logits: Floats
    """(vocabulary,)"""
    image_attention: Floats
    """(layers, heads, image tokens)"""
    hidden: Floats
    """(layers, width)"""


@dataclass(frozen=True, eq=False)
class Strand:
    """Tokens in the decoder's cache. They stay while this object lives, until the next `read`."""

    sequence: int
    length: int
    image_end: int
    """The position after the image."""
    image_cells: NDArray[np.intp]


class Turn(NamedTuple):
    strand: Strand
    prediction: Prediction


class _Run(NamedTuple):
    embeddings: Floats
    position: int
    sequences: Sequence[int]
    ends: Strand | None = None


class Decoder:
    """Owns a llama.cpp context of `capacity` tokens."""

    def __init__(
        self, weights: Weights, config: ModelConfig, capacity: int = _BATCH_TOKENS
    ) -> None:
        self._layers, self._capacity = config.attention_layers, capacity
        self._export = TensorExport(
            f"{node}-{layer}" for node in ("kq_soft_max", "l_out") for layer in self._layers
        )
        self._strands: dict[int, weakref.ref[Strand]] = {}
        with ExitStack() as owned:
            self._load(weights, config, owned)
            # Python raises Ctrl-C in the main thread only. There it would land inside the export
            # callback, where ctypes swallows it, so decoding has a thread of its own.
            self._worker = owned.enter_context(ThreadPoolExecutor(1, "decoder"))
            self._release = weakref.finalize(self, owned.pop_all().close)
        _log.info("Decoder: %s, %d layers on a GPU", weights.path.name, self.offloaded_layers)

    def close(self) -> None:
        self._release()

    def read(self, prefix: Floats, images: Sequence[Floats], suffix: Floats) -> list[Turn]:
        """Start afresh on prefix, image, suffix, for each image. All are (tokens, width)."""
        return self._worker.submit(self._read, prefix, images, suffix).result()

    def extend(self, additions: Sequence[tuple[Strand, Floats]]) -> list[Turn]:
        """Each strand with more tokens. The strand itself stays as it is."""
        return self._worker.submit(self._extend, additions).result()

    def after_images(self, strands: Sequence[Strand]) -> Strand:
        """One strand that has seen the images of all these, and none of the text after them."""
        return self._worker.submit(self._after_images, strands).result()

    def _read(self, prefix: Floats, images: Sequence[Floats], suffix: Floats) -> list[Turn]:
        # Attention columns are cache cells. From an empty cache, cell i is the i-th token given.
        llama_cpp.llama_memory_clear(self._memory, True)
        self._strands.clear()
        runs, cell = [_Run(prefix, 0, range(len(images)))], len(prefix)
        for image in images:
            end = len(prefix) + len(image)
            strand = self._strand(end + len(suffix), end, cell + np.arange(len(image)))
            runs.append(_Run(np.vstack([image, suffix]), len(prefix), [strand.sequence], strand))
            cell += len(image) + len(suffix)
        return self._decode(runs)

    def _extend(self, additions: Sequence[tuple[Strand, Floats]]) -> list[Turn]:
        runs = []
        for old, tokens in additions:
            new = self._strand(old.length + len(tokens), old.image_end, old.image_cells)
            self._share(old, new, old.length)
            runs.append(_Run(tokens, old.length, [new.sequence], new))
        return self._decode(runs)

    def _after_images(self, strands: Sequence[Strand]) -> Strand:
        end = max(each.image_end for each in strands)
        new = self._strand(end, end, np.concatenate([each.image_cells for each in strands]))
        for old in strands:
            self._share(old, new, old.image_end)
        return new

    def _strand(self, length: int, image_end: int, image_cells: NDArray[np.intp]) -> Strand:
        for sequence in [number for number, strand in self._strands.items() if not strand()]:
            llama_cpp.llama_memory_seq_rm(self._memory, sequence, -1, -1)
            del self._strands[sequence]
        if len(self._strands) == _SEQUENCES:
            raise RuntimeError(f"the decoder holds {_SEQUENCES} strands at most")
        free = min(set(range(_SEQUENCES)) - self._strands.keys())
        strand = Strand(free, length, image_end, image_cells)
        self._strands[free] = weakref.ref(strand)
        return strand

    def _share(self, old: Strand, new: Strand, length: int) -> None:
        if self._strands.get(old.sequence) != weakref.ref(old):
            raise RuntimeError("the strand is from before the last read")
        llama_cpp.llama_memory_seq_cp(self._memory, old.sequence, new.sequence, 0, length)

    def _decode(self, runs: Sequence[_Run]) -> list[Turn]:
        embeddings, turns = np.concatenate([run.embeddings for run in runs]), []
        rows = [(run, index) for run in runs for index in range(len(run.embeddings))]
        if len(rows) > self._capacity:
            raise self._too_long()
        for start in range(0, len(rows), _BATCH_TOKENS):
            part = slice(start, start + _BATCH_TOKENS)
            turns += self._decode_batch(rows[part], embeddings[part])
        return turns

    def _decode_batch(self, rows: Sequence[tuple[_Run, int]], embeddings: Floats) -> list[Turn]:
        batch, ends = self._batch, {}
        batch.n_tokens = len(rows)
        self._batch_embeddings[: len(rows)] = embeddings
        for row, (run, index) in enumerate(rows):
            if run.ends and index == len(run.embeddings) - 1:
                ends[row] = run.ends
            batch.pos[row], batch.logits[row] = run.position + index, row in ends
            batch.n_seq_id[row] = len(run.sequences)
            for at, sequence in enumerate(run.sequences):
                batch.seq_id[row][at] = sequence
        self._export.reset(list(ends))
        if status := llama_cpp.llama_decode(self._context, batch):
            raise self._too_long() if status == 1 else RuntimeError(f"llama_decode gave {status}")
        tensors = self._export.take()

        def prediction(index: int, row: int, cells: NDArray[np.intp]) -> Prediction:
            logits = llama_cpp.llama_get_logits_ith(self._context, row)
            return Prediction(
                np.ctypeslib.as_array(logits, (self.vocabulary.size,)).copy(),
                np.array([tensors[f"kq_soft_max-{n}"][index][:, cells] for n in self._layers]),
                np.array([tensors[f"l_out-{n}"][index, 0] for n in self._layers]),
            )

        return [
            Turn(strand, prediction(index, row, strand.image_cells))
            for index, (row, strand) in enumerate(ends.items())
        ]

    def _too_long(self) -> MetaTokenError:
        return MetaTokenError(f"the prompt takes too many tokens; the limit is {self._capacity}")

    def _load(self, weights: Weights, config: ModelConfig, owned: ExitStack) -> None:
        self._weights, model, offloads = weights, weights.handle, weights.offloads
        if max(self._layers, default=0) >= (depth := llama_cpp.llama_model_n_layer(model)):
            raise MetaTokenError(
                f"model.attention_layers: {max(self._layers)} is past the last layer, {depth - 1}"
            )
        self.offloaded_layers = depth if offloads else 0
        self.vocabulary = Vocabulary(model)

        options = llama_cpp.llama_context_default_params()
        options.n_ctx = self._capacity
        options.n_batch = options.n_ubatch = _BATCH_TOKENS
        options.n_seq_max = options.n_outputs_max = _SEQUENCES
        options.offload_kqv = options.op_offload = offloads
        options.kv_unified = True  # Lets the sequences share cells.
        options.n_threads = options.n_threads_batch = config.thread_count
        # Flash attention never forms the attention matrix that MetaToken reads.
        options.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        width = llama_cpp.llama_model_n_embd(model)
        if not offloads and width // llama_cpp.llama_model_n_head(model) % _Q8_0_BLOCK == 0:
            options.type_k = llama_cpp.GGML_TYPE_Q8_0  # A CPU multiplies f16 keys one at a time.
        if self._layers:
            options.cb_eval = self._export.callback
        self._context = llama_cpp.llama_init_from_model(model, options)
        if not self._context:
            raise MetaTokenError(f"llama.cpp cannot make a context for {weights.path}")
        owned.callback(llama_cpp.llama_free, self._context)
        self._memory = llama_cpp.llama_get_memory(self._context)

        self._batch = llama_cpp.llama_batch_init(_BATCH_TOKENS, width, _SEQUENCES)
        owned.callback(llama_cpp.llama_batch_free, self._batch)
        self._batch_embeddings = np.ctypeslib.as_array(self._batch.embd, (_BATCH_TOKENS, width))
