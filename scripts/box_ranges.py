"""Print the `ranges` of a box preset, from pictures like those that the detector will see.

scripts/box_ranges.py PRESET_FILE IMAGE...
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from metatoken_node.camera.mosaic import resized
from metatoken_node.config import BoxesConfig
from metatoken_node.recordings.images import read_image
from metatoken_node.runtime.store import Store
from metatoken_node.sources.boxes.detr import DetrGraph
from metatoken_node.sources.boxes.presets import load_box_preset

SIZE = 640, 320
CLIPPED_SHARE = 1e-5
"""At each end. The rarest values would otherwise set the step for all."""


def main(preset_file: str, *images: str) -> None:
    preset = load_box_preset(BoxesConfig(preset_file=Path(preset_file)))
    source = Store(preset, {}, False, "boxes").source
    graph = DetrGraph(source, preset.model_copy(update={"input_size": SIZE}), "fp32")
    taps = graph.backbone.taps
    graph.model.graph.output.extend(
        helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in taps.values()
    )
    session = onnxruntime.InferenceSession(graph.model.SerializeToString())
    inputs = {each.name: np.ones(each.shape, np.float32) for each in session.get_inputs()}
    ends = dict.fromkeys(taps, np.empty(0))
    for path in images:
        inputs["pixels"] = resized(read_image(Path(path)), *SIZE)[None]
        for name, values in zip(taps, session.run(list(taps.values()), inputs), strict=True):
            count = round(CLIPPED_SHARE * values.size * len(images)) + 1
            ranked = np.partition(np.append(ends[name], values), [count - 1, -count])
            ends[name] = np.append(ranked[:count], ranked[-count:])
    print("ranges:")
    for name, values in ends.items():
        lowest, highest = np.split(values, 2)
        print(f"  {name}: [{min(lowest.max(), 0):.3g}, {highest.min():.3g}]")


if __name__ == "__main__":
    main(*sys.argv[1:])
