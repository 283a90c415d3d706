"""Text to tokens and back."""

import codecs
import ctypes
from collections.abc import Iterable

import llama_cpp

from metatoken_node.errors import MetaTokenError

_LONGEST_PIECE_BYTES = 512


class Vocabulary:
    def __init__(self, model: llama_cpp.llama_model_p) -> None:
        self._handle = llama_cpp.llama_model_get_vocab(model)
        self.size = llama_cpp.llama_vocab_n_tokens(self._handle)

    def tokenize(self, text: str, *, control: bool = False) -> list[int]:
        """Only with `control` can text such as `<image>` become a control token."""
        data = text.encode(errors="replace")
        buffer = (llama_cpp.llama_token * (3 * len(data) + 3))()
        count = llama_cpp.llama_tokenize(
            self._handle, data, len(data), buffer, len(buffer), False, control
        )
        tokens = list(buffer[:count])
        # Some vocabularies can spell a control token out of ordinary pieces.
        if not control and any(map(self.is_control, tokens)):
            raise MetaTokenError(f"{text!r:.80} holds one of the model's control tokens")
        return tokens

    def is_control(self, token: int) -> bool:
        ends = llama_cpp.llama_vocab_is_eog(self._handle, token)
        return bool(ends or llama_cpp.llama_vocab_is_control(self._handle, token))

    def pieces(self, tokens: Iterable[int]) -> list[str]:
        """A character that spans several tokens goes to the last."""
        buffer = ctypes.create_string_buffer(_LONGEST_PIECE_BYTES)
        decode, pieces = codecs.getincrementaldecoder("utf-8")("replace").decode, []
        for token in tokens:
            size = llama_cpp.llama_token_to_piece(
                self._handle, token, buffer, len(buffer), 0, False
            )
            pieces.append(decode(buffer.raw[: max(size, 0)]))
        return pieces
