from contextlib import closing

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto
from scenes import LEVEL, observed

from metatoken_node import Config, Detector
from metatoken_node.camera.mosaic import MOSAIC
from metatoken_node.config import ModelConfig
from metatoken_node.pipeline import Pipeline
from metatoken_node.runtime.graph import Graph
from metatoken_node.runtime.providers import RUNTIME_NAMES
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.patch_merging import Stream, merged


def chances(observation):
    return [each.p_pedestrian for each in observation.scores]


def test_alike_rows_merge_into_their_mean_and_each_patch_keeps_its_own_features():
    random = np.random.default_rng(0)
    patches = random.normal(size=(2, 16, 32)).astype(np.float32)
    patches[0, :8] = patches[0, 0] + random.normal(0, 0.01, (8, 32))
    patches[1, 8:] = patches[1, 8] + random.normal(0, 0.01, (8, 32))
    graph = Graph("merging")
    stream = Stream(graph.input("patches", TensorProto.FLOAT, 32, 32), tiles=2, count=16)
    stream = merged(graph, stream, stream.rows, 12)
    graph.output("restored", stream.patches(graph), 2, 16, 32)
    graph.output("rows", stream.rows, 24, 32)
    graph.output("sizes", stream.sizes, 24)
    graph.output("owners", graph.cast(stream.owners), 32)
    session = onnxruntime.InferenceSession(graph.model.SerializeToString())
    restored, rows, sizes, owners = session.run(None, {"patches": patches.reshape(32, 32)})
    owners = owners.astype(int)

    assert restored == pytest.approx(patches, abs=1e-5)
    assert sizes.tolist() == np.bincount(owners).tolist()
    assert sizes[owners[8:24]].tolist() == [1] * 16
    assert (owners // 12).tolist() == [0] * 16 + [1] * 16
    means = [patches.reshape(32, 32)[owners == row].mean(axis=0) for row in range(24)]
    assert rows == pytest.approx(np.array(means), abs=1e-5)


def test_the_head_in_the_graph_is_the_one_that_was_fitted(model, detector_for, street):
    mosaic, head = (
        MOSAIC.compose(street, LEVEL.quadrants(640, 272)),
        detector_for().fusion.bundle.evidence.guesser,
    )
    (_, patches), (_, guesses) = model.encoder.encode([mosaic] * 2, [None, head])
    assert guesses == pytest.approx(head(patches), abs=1e-3)


@pytest.mark.slow
def test_cameras_in_one_fp16_batch_score_as_they_do_alone(model, detector_for, streets):
    assert VisionLanguageModel(ModelConfig(precision="int8"), cameras=2).batch == 1
    config = Config(model={"precision": "fp16"}, cameras={name: {"horizon": 0.5} for name in "ab"})
    with closing(Models(config)) as models:
        pipeline = Pipeline(config, models)
        views = [pipeline.cameras[name].view(streets[at], 0) for name, at in (("a", 9), ("b", 10))]
        alone = chances(pipeline.observe(views[1]))
        assert pipeline.sources["vlm"].hardware.batch == 2
        pipeline.add(pipeline.sources["vlm"].observe(views))
        together = chances(pipeline.fuse(views[1]))
        assert together == pytest.approx(alone, abs=0.02)
    # int8 moves a doubtful region by up to 0.3; benchmarks/precision.py counts the verdicts.
    in_int8 = chances(observed(detector_for(), streets[10]))
    assert np.abs(np.subtract(together, in_int8)).mean() < 0.25


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_gpu_scores_as_the_cpu_does(street, provider):
    if RUNTIME_NAMES[provider] not in onnxruntime.get_available_providers():
        pytest.skip(f"needs a GPU, and an ONNX Runtime with {provider}")
    scores = []
    for config in (ModelConfig(provider=provider), ModelConfig(provider="cpu", precision="fp32")):
        with Detector(Config(model=config), horizon=0.5) as detector:
            scores.append(chances(observed(detector, street)))
    assert scores[0] == pytest.approx(scores[1], abs=0.1)
