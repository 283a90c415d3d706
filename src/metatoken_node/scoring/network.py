"""A perceptron with one hidden layer, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from metatoken_node.types import Floats

_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Network:
    hidden_weight: Floats
    """(inputs, hidden)"""
    hidden_bias: Floats
    output_weight: Floats
    """(hidden, outputs)"""
    output_bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        """(rows, inputs) -> (rows, outputs)."""
        # BLAS threads would go on spinning, and slow the next frame's encoder.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            hidden = np.maximum(inputs @ self.hidden_weight + self.hidden_bias, 0)
            return np.asarray(hidden @ self.output_weight + self.output_bias, np.float32)
