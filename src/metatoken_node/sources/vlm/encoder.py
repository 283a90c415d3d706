"""What the language model asks of a vision encoder, and the one that runs on ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from metatoken_node.camera.mosaic import SIDE_PX, TOKEN_PX, Layout
from metatoken_node.runtime.session import Session
from metatoken_node.scoring.network import Network
from metatoken_node.types import Floats, Pixels

Encoded = tuple[Floats, Floats]
"""A tile's tokens, and its patches (32, 32, features) or what a head makes of them."""


class Encoder(Protocol):
    provider: str
    precision: str
    graph: Path
    tiles: int
    """How many it takes in one pass."""
    tile_tokens: int

    def encode(self, tiles: Sequence[Pixels], heads: Sequence[Network | None]) -> list[Encoded]:
        """RGB tiles of (512, 512, 3), each with a head to apply to its patches, or none."""

    def slots(self, tokens: Sequence[Floats], layout: Layout) -> list[Floats]:
        """The tokens of a mosaic's tiles -> those of each slot, (tokens, decoder width)."""

    def takes(self, head: Network) -> bool: ...

    def close(self) -> None: ...


class OnnxEncoder:
    tile_tokens = (SIDE_PX // TOKEN_PX) ** 2

    def __init__(self, session: Session) -> None:
        self.session, self.tiles = session, len(session.inputs["pixels"])
        self.provider, self.graph = session.provider, session.graph
        self.precision: str = session.precision

    def encode(self, tiles: Sequence[Pixels], heads: Sequence[Network | None]) -> list[Encoded]:
        encoded = []
        for start in range(0, len(tiles), self.tiles):
            part = slice(start, start + self.tiles)
            encoded += self._encode_batch(tiles[part], heads[part])
        return encoded

    def slots(self, tokens: Sequence[Floats], layout: Layout) -> list[Floats]:
        grid = np.concatenate(tokens)
        windows = (slot.window(TOKEN_PX) for slot in layout.slots.values())
        return [grid[window].reshape(-1, grid.shape[-1]) for window in windows]

    def takes(self, head: Network) -> bool:
        return self.session.inputs["hidden_weight"].shape[1:] == head.hidden_weight.shape

    def close(self) -> None:
        """ONNX Runtime frees a session along with its last reference."""

    def _encode_batch(
        self, tiles: Sequence[Pixels], heads: Sequence[Network | None]
    ) -> list[Encoded]:
        for row, (tile, head) in enumerate(zip(tiles, heads, strict=True)):
            for name, array in {"pixels": tile, **(vars(head) if head else {})}.items():
                self.session.inputs[name][row] = array
        output = self.session.run()
        return [
            (output("tokens")[row].copy(), output("guesses" if head else "patches")[row].copy())
            for row, head in enumerate(heads)
        ]
