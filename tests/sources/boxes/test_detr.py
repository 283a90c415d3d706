"""The converted detector against the original, in transformers."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from scenes import ROOT

from metatoken_node import Config, MetaTokenError
from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.overlap import iou
from metatoken_node.runtime.providers import RUNTIME_NAMES
from metatoken_node.sources.boxes.model import BoxModel

PRESET = ROOT / "models" / "boxes" / "detr-resnet-50.yaml"
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
# The checkpoint names its backbone as timm does. With transformers' own ResNet in its place,
# neither timm nor torchvision is needed.
STAGE = r"backbone\.conv_encoder\.model\.layer{}\.(\d+)\.{}"
PARTS = {
    **{f"conv{n + 1}": f"layer.{n}.convolution" for n in range(3)},
    **{f"bn{n + 1}": f"layer.{n}.normalization" for n in range(3)},
    "downsample.0": "shortcut.convolution",
    "downsample.1": "shortcut.normalization",
}
RENAMED = {
    r"backbone\.conv_encoder\.model\.conv1": "backbone.model.embedder.embedder.convolution",
    r"backbone\.conv_encoder\.model\.bn1": "backbone.model.embedder.embedder.normalization",
    **{
        STAGE.format(stage + 1, old): rf"backbone.model.encoder.stages.{stage}.layers.\1.{new}"
        for stage in range(4)
        for old, new in PARTS.items()
    },
}


@pytest.fixture(scope="module")
def exact():
    return BoxModel(Config(model={"precision": "fp32", "provider": "cpu"}))


@pytest.fixture(scope="module")
def original(exact):
    transformers = pytest.importorskip("transformers")
    config = transformers.DetrConfig.from_pretrained(exact.store.source)
    config.backbone_config = transformers.ResNetConfig(out_features=["stage4"])
    model, loaded = transformers.DetrForObjectDetection.from_pretrained(
        exact.store.source, config=config, key_mapping=RENAMED, output_loading_info=True
    )
    assert not loaded["missing_keys"]
    return model.requires_grad_(False)


def people(model, image, least):
    boxes, chances, _ = model.detect(image)
    return boxes[chances[:, 0] > least]


def assert_finds_the_same(model, exact, images):
    """Small changes move a person from one query to another, so boxes are matched, not listed."""
    fits = []
    for image in images:
        for one, other in ((model, exact), (exact, model)):
            found = people(other, image, 0.3)
            fits += [iou(box, found).max(initial=0) for box in people(one, image, 0.95)]
    assert len(fits) >= 4
    assert min(fits) > 0.5
    assert np.mean(fits) > 0.8


@pytest.mark.parity
@pytest.mark.parametrize("rows", [512, 256])
@pytest.mark.slow
def test_fp32_matches_transformers_whether_or_not_the_image_fills_the_input(
    exact, original, street, rows
):
    torch = pytest.importorskip("torch")
    image = resized(street, 1024, rows)
    boxes, chances, _ = exact.detect(image)
    pixels = exact.session.inputs["pixels"]
    mask = (exact.session.inputs["weights"] == 1).repeat(32, 0).repeat(32, 1)
    assert mask.all() == (rows == 512)
    batch = torch.from_numpy((pixels / np.float32(255) - MEAN) / DEVIATION).permute(0, 3, 1, 2)
    theirs = original(pixel_values=batch, pixel_mask=torch.from_numpy(mask)[None].long())
    numbers = [original.config.label2id[name] for name in exact.preset.classes]
    assert chances == pytest.approx(theirs.logits[0].softmax(-1)[:, numbers].numpy(), abs=2e-3)
    centres, sides = np.split(theirs.pred_boxes[0].numpy(), 2, axis=1)
    edges = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1) * ((1024, rows) * 2)
    assert boxes == pytest.approx(edges, abs=0.5)


@pytest.mark.slow
def test_int8_finds_the_people_that_fp32_does(models, exact, streets, portrait):
    assert_finds_the_same(models.boxes, exact, [portrait, *streets[8:12]])


@pytest.mark.parametrize("provider", ["cpu", "cuda", "tensorrt"])
@pytest.mark.slow
def test_fp16_finds_the_people_that_fp32_does(exact, streets, portrait, provider):
    if RUNTIME_NAMES[provider] not in onnxruntime.get_available_providers():
        pytest.skip(f"needs a GPU, and an ONNX Runtime with {provider}")
    halved = BoxModel(Config(model={"precision": "fp16", "provider": provider}))
    assert_finds_the_same(halved, exact, [portrait, streets[10]])


def test_the_features_of_cells_are_the_same_in_int8_as_in_fp32(models, exact, street):
    ours, theirs = (each.detect(street).cells for each in (models.boxes, exact))
    assert ours.shape == theirs.shape == (16, 32, 1792)
    assert np.linalg.norm(ours - theirs) < 0.2 * np.linalg.norm(theirs)


def test_a_frame_does_not_depend_on_the_one_before(models, streets):
    first = models.boxes.detect(streets[0][:100])
    models.boxes.detect(streets[5])
    assert all(map(np.array_equal, first, models.boxes.detect(streets[0][:100])))


def test_a_named_folder_converts_offline_and_without_pytorch(models, tmp_path, monkeypatch):
    source = models.boxes.store.source
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    script = (
        "import sys; sys.modules.update(torch=None, transformers=None, huggingface_hub=None)\n"
        "from metatoken_node import Config\n"
        "from metatoken_node.sources.boxes.model import BoxModel\n"
        "BoxModel(Config(boxes={'folder': sys.argv[1]}))"
    )
    with pytest.raises(MetaTokenError, match="metatoken prepare"):
        BoxModel(Config(model={"prepared_only": True}))
    subprocess.run([sys.executable, "-c", script, source], check=True)
    assert BoxModel(Config(model={"prepared_only": True})).session.graph.is_relative_to(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("sheep", "unicorn", "no class 'unicorn'"),
        ("[person,", "[", "should include person"),
        ("1024", "1000", "multiple of 32"),
    ],
)
def test_a_preset_that_cannot_work_is_refused_by_name(tmp_path, old, new, named):
    (tmp_path / "own.yaml").write_text(PRESET.read_text().replace(old, new))
    with pytest.raises(MetaTokenError, match=named):
        BoxModel(Config(boxes={"preset_file": tmp_path / "own.yaml"}))
