"""Fit a `Network` with scikit-learn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from metatoken_node.scoring.network import HIDDEN_UNITS, Network

_ROWS_A_SNAPSHOT = 8000
# A small set is passed over more often.
_FEWEST_ROWS_SEEN = 100_000
_MOST_EPOCHS = 30


def fit_network(inputs: NDArray[Any], targets: NDArray[Any], epochs: int, decay: float) -> Network:
    """A classifier if `targets` are booleans, else a regressor.

    Fit briefly, and average the weights along the way: the last ones suit only this data.
    """
    scaler = StandardScaler().fit(inputs[:: len(inputs) // 20_000 + 1].astype(np.float32))
    mean, scale = scaler.mean_.astype(np.float32), scaler.scale_.astype(np.float32)
    kind, batch, classes = MLPRegressor, 256, {}
    if targets.dtype == bool:
        kind, batch, classes = MLPClassifier, 512, {"classes": [False, True]}
    batch = max(min(batch, len(inputs) // 2), 1)
    network = kind(
        hidden_layer_sizes=(HIDDEN_UNITS,), alpha=decay, batch_size=batch, random_state=0
    )
    random, snapshots = np.random.default_rng(0), []
    for _ in range(max(epochs, min(_FEWEST_ROWS_SEEN // len(inputs), _MOST_EPOCHS))):
        order = random.permutation(len(inputs))
        for rows in np.array_split(order, len(inputs) // _ROWS_A_SNAPSHOT + 1):
            network.partial_fit((inputs[rows] - mean) / scale, targets[rows], **classes)
            snapshots.append([array.copy() for array in network.coefs_ + network.intercepts_])
    settled = zip(*snapshots[len(snapshots) // 3 :], strict=True)
    weight, output_weight, bias, output_bias = (np.mean(each, axis=0) for each in settled)
    weight /= scale[:, None]
    return Network(weight, bias - mean @ weight, output_weight, output_bias)
