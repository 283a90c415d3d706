"""Alike patches, such as road and sky, share one row in the encoder's later layers.

The matching is the bipartite one of "Token Merging: Your ViT But Faster" (Bolya et al., 2023).
Each patch also remembers how it differed from its row, so every patch has features of its own.
"""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from metatoken_node.runtime.graph import Graph


@dataclass(frozen=True)
class Stream:
    """The encoder's residual stream, tile after tile. Strings name values in the graph."""

    rows: str
    """(tiles x count, width)"""
    tiles: int
    count: int
    sizes: str | None = None
    """(tiles x count, 1): how many patches each row stands for. None until the first merge."""
    owners: str | None = None
    """(patches,): each patch's row."""
    offsets: str | None = None
    """(patches, width)"""

    def plus(self, graph: Graph, update: str) -> "Stream":
        return replace(self, rows=graph.op("Add", self.rows, update))

    def patches(self, graph: Graph) -> str:
        """(patches, width)"""
        if not self.owners:
            return self.rows
        return graph.op("Add", graph.op("Gather", self.rows, self.owners), self.offsets)


def merged(graph: Graph, stream: Stream, likeness: str, count: int) -> Stream:
    """`count` rows a tile, which must be half or more. Likeness is the cosine of `likeness`."""
    op, index, tile = graph.op, np.arange(stream.count), np.arange(stream.tiles)[:, None]
    # On the grid, a chessboard gives each patch four neighbours that it may join.
    is_mover = (index + (0 if stream.owners else index // isqrt(stream.count))) % 2 == 1
    hosts, movers = (index[each] + tile * stream.count for each in (~is_mover, is_mover))
    places, moving = np.arange(hosts.shape[1]), stream.count - count

    # JetPack 6's CUDA provider lacks LpNormalization, and this opset's ArgMax, ReduceMax and Equal.
    squares = op("ReduceSum", op("Mul", likeness, likeness), [-1])
    unit = op("Div", likeness, op("Sqrt", squares))
    cosines = op("MatMul", op("Gather", unit, movers), _flipped(graph, op("Gather", unit, hosts)))
    best = op("TopK", cosines, [1], results=2)
    host, nearness = (
        graph.reshape(each, stream.tiles, -1)
        for each in (best, op("GatherElements", cosines, best, axis=2))
    )
    order = op("TopK", nearness, [movers.shape[1]], results=2)
    going, staying = graph.slice(order, 0, moving, 1), graph.slice(order, moving, stream.count, 1)
    gone, kept = (op("GatherElements", movers, each, axis=1) for each in (going, staying))

    # A product with ones and zeros, since a scatter that adds is not repeatable across threads.
    chosen = graph.reshape(op("GatherElements", host, going, axis=1), stream.tiles, 1, moving)
    apart = op("Sub", places[:, None].astype(np.float32), graph.cast(chosen))
    joins = op("Relu", op("Sub", np.float32(1), op("Mul", apart, apart)))
    sizes = stream.sizes or np.ones((stream.tiles * stream.count, 1), np.float32)
    host_sizes, gone_sizes = op("Gather", sizes, hosts), op("Gather", sizes, gone)
    totals = op("Add", host_sizes, op("MatMul", joins, gone_sizes))
    shares = op("Div", op("Mul", joins, _flipped(graph, gone_sizes)), totals)
    means = op(
        "Add",
        op("Mul", op("Gather", stream.rows, hosts), op("Div", host_sizes, totals)),
        op("MatMul", shares, op("Gather", stream.rows, gone)),
    )
    rows, sizes = (
        graph.reshape(op("Concat", new, op("Gather", old, kept), axis=1), stream.tiles * count, -1)
        for new, old in ((means, stream.rows), (totals, sizes))
    )

    new_places = np.tile(np.arange(count), (stream.tiles, 1))
    mover_places = op("ScatterElements", host, staying, new_places[:, len(places) :], axis=1)
    new_rows = op("Concat", new_places[:, : len(places)], mover_places, axis=1)
    new_rows = graph.reshape(op("Add", new_rows, tile * count), -1)
    owners = op("Gather", new_rows, np.argsort(np.hstack([hosts, movers]), axis=None))
    if stream.owners:
        owners = op("Gather", owners, stream.owners)
    offsets = op("Sub", stream.patches(graph), op("Gather", rows, owners))
    return Stream(rows, stream.tiles, count, sizes, owners, offsets)


def _flipped(graph: Graph, matrices: str) -> str:
    return graph.op("Transpose", matrices, perm=[0, 2, 1])
