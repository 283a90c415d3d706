"""An ONNX graph, written one operator at a time."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

RUNTIME = "com.microsoft"


class Graph:
    """Each method appends nodes, and returns the name of its result."""

    def __init__(self, name: str) -> None:
        self.model = helper.make_model(
            helper.make_graph([], name, [], []),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME, 1)],
            ir_version=9,
        )
        self._graph = self.model.graph

    def input(self, name: str, kind: int, *shape: int) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def op(self, kind: str, *inputs: Any, results: int = 1, **attributes: Any) -> str:
        """Inputs are names of earlier results, or constants. Of several results, the last."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{kind}_{len(self._graph.node)}_{index}" for index in range(results)]
        self._graph.node.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs[-1]

    def output(self, name: str, value: str, *shape: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [self.reshape(value, *shape)], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def reshape(self, value: Any, *shape: int) -> str:
        return self.op("Reshape", value, np.array(shape, np.int64))

    def cast(self, value: Any, kind: int = TensorProto.FLOAT) -> str:
        return self.op("Cast", value, to=kind)

    def slice(self, value: str, start: int, end: int, axis: int = 0) -> str:
        return self.op("Slice", value, [start], [end], [axis])

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
