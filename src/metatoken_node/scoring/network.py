"""A perceptron with one hidden layer, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import ThreadpoolController

from metatoken_node.types import Floats

HIDDEN_UNITS = 128
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Network:
    hidden_weight: Floats
    """(inputs, hidden)"""
    hidden_bias: Floats
    output_weight: Floats
    """(hidden, outputs)"""
    output_bias: Floats

    def check_shape(self, inputs: int | None, hidden: int | None, outputs: int) -> None:
        """Raises ValueError unless the arrays fit together. None stands for any number."""
        inputs, hidden = inputs or len(self.hidden_weight), hidden or len(self.hidden_bias)
        expected = [(inputs, hidden), (hidden,), (hidden, outputs), (outputs,)]
        if [each.shape for each in vars(self).values()] != expected:
            raise ValueError("a network's arrays do not fit together")

    def beside(self, other: "Network") -> "Network":
        """One network that gives the outputs of both."""
        return Network(
            np.hstack([self.hidden_weight, other.hidden_weight]),
            np.append(self.hidden_bias, other.hidden_bias),
            block_diag(self.output_weight, other.output_weight),
            np.append(self.output_bias, other.output_bias),
        )

    def __call__(self, inputs: Floats) -> Floats:
        """(..., inputs) -> (..., outputs)."""
        # BLAS threads would go on spinning, and slow the next frame's encoder.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            rows = inputs.reshape(-1, inputs.shape[-1])
            hidden = np.maximum(rows @ self.hidden_weight + self.hidden_bias, 0)
            outputs = np.asarray(hidden @ self.output_weight + self.output_bias, np.float32)
        return outputs.reshape(*inputs.shape[:-1], len(self.output_bias))
