"""Models that come as a GGUF file and a projector."""

from contextlib import closing

import numpy as np
import pytest
from scenes import config_file, few_drives, read_lines, run

from metatoken_node import Config, Describer, Detector, MetaTokenError
from metatoken_node.camera.mosaic import WHOLE, resized
from metatoken_node.captions.captioner import Captioner, captioning_model
from metatoken_node.captions.words import WordList
from metatoken_node.config import ModelConfig
from metatoken_node.sources.vlm.model import VisionLanguageModel

torch = pytest.importorskip("torch")
llava = pytest.importorskip("sources.vlm.llava")
pytestmark = [pytest.mark.parity, pytest.mark.slow]


@pytest.fixture(scope="module")
def original():
    return llava.random_llava()


@pytest.fixture(scope="module")
def pair(original, own_outputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llava")
    return {
        "preset": "llava-1.5-7b",
        "gguf": llava.write_decoder(original, folder / "small.gguf"),
        "projector": llava.write_projector(original, folder / "mmproj.gguf"),
        "attention_layers": (0, 1),
    }


def test_llava_matches_transformers_for_each_region(original, pair, streets):
    tiles = [resized(each, 512, 512) for each in streets[::5]]
    with closing(VisionLanguageModel(ModelConfig(**pair))) as model:
        output = model.ask(np.vstack(tiles))
    tokens, start = (
        [*model.prefix_tokens, *[0] * 576, *model.suffix_tokens],
        len(model.prefix_tokens),
    )
    assert tokens.count(llava.TOKENS.index("<s>")) == 1
    for ours, image, tile in zip(output.predictions, output.images, tiles, strict=True):
        pixels = (resized(tile, 336, 336) / 255 - llava.MEAN) / llava.DEVIATION
        theirs = original(
            torch.tensor([tokens]),
            torch.tensor(pixels).float().permute(2, 0, 1)[None],
            output_attentions=True,
            output_hidden_states=True,
        )
        embedded = theirs.hidden_states[0][0, start : start + 576].numpy()
        assert image[1:] == pytest.approx(embedded[1:], abs=0.02)
        assert ours.logits == pytest.approx(theirs.logits[0, -1].numpy(), abs=0.05, rel=0.03)
        attention = np.stack(
            [each[0, :, -1, start : start + 576] for each in theirs.attentions[:2]]
        )
        assert np.abs(ours.image_attention - attention).sum() < 0.02 * attention.sum()
        hidden = np.stack([each[0, -1] for each in theirs.hidden_states[1:3]])
        assert ours.hidden == pytest.approx(hidden, abs=0.05)


@pytest.mark.parametrize(
    ("user", "command"), [(Detector, "calibrate DRIVE"), (Describer, "calibrate-captions")]
)
def test_a_model_with_no_bundle_names_the_command_and_borrows_none(pair, user, command):
    with pytest.raises(
        MetaTokenError, match=f"no bundle ships for small.gguf.*metatoken {command}"
    ):
        user(Config(model=pair | {"preset": "smolvlm-256m"}))


def test_a_pair_is_calibrated_and_then_replays(data, pair, tmp_path):
    drives, settings = few_drives(data, tmp_path), ("--config", config_file(tmp_path, model=pair))
    assert run("calibrate", *drives, *settings, "--variations", 0, "--out", tmp_path / "b") == 0
    assert run("replay", drives[1], *settings, "--bundle", tmp_path / "b", "--out", tmp_path) == 0
    regions = [each for line in read_lines(tmp_path) for each in line["regions"]]
    assert sum(0 < (each["p_pedestrian"] or 0) < 1 for each in regions) >= 10
    assert run("replay", drives[1], "--bundle", tmp_path / "b", "--out", tmp_path / "other") == 1


def test_smolvlm_as_a_pair_answers_and_describes_as_it_does_converted(model, describer, portrait):
    files = ModelConfig(gguf=model.store.decoder(), projector=model.store.projector())
    tile, converted = resized(portrait, 512, 512), describer.captioner.model
    with closing(captioning_model(files)) as paired:
        [ours], [theirs] = (each.ask(tile, WHOLE).predictions for each in (paired, converted))
        assert paired.yes_margin(ours) == pytest.approx(converted.yes_margin(theirs), abs=1.2)
        assert np.corrcoef(ours.image_attention.ravel(), theirs.image_attention.ravel())[0, 1] > 0.9
        captioner = Captioner(paired, WordList.load())
        caption = captioner.caption(captioner.encode(portrait), "greedy")
    assert {"person", "bicycle", "car"} & {each.category for each in caption.names}
    assert np.isfinite([list(row.values()) for row in caption.features]).all()


def test_models_that_need_other_attention_are_refused_by_name(original, pair, tmp_path):
    qwen = llava.write_decoder(
        original, tmp_path / "q.gguf", "qwen2vl", rope_dimension_sections=[4, 6, 6, 0]
    )
    with pytest.raises(MetaTokenError, match="qwen2vl needs M-RoPE"):
        VisionLanguageModel(ModelConfig(**pair | {"gguf": qwen}))
    gemma = llava.write_gemma3_projector(tmp_path / "g.gguf")
    with pytest.raises(MetaTokenError, match="gemma3 needs non-causal attention"):
        VisionLanguageModel(ModelConfig(**pair | {"projector": gemma}))


def test_swapped_and_cut_files_are_named(pair, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(pair["projector"].read_bytes()[:2000])
    for change, named in (
        ({"gguf": pair["projector"], "projector": pair["gguf"]}, "not a language model"),
        ({"projector": pair["gguf"]}, "not a vision projector"),
        ({"projector": tmp_path / "cut.gguf"}, "not a whole GGUF file"),
    ):
        with pytest.raises(MetaTokenError, match=named):
            VisionLanguageModel(ModelConfig(**pair | change))
