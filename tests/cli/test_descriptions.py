import json

import pytest
from scenes import config_file, few_photos, run, save_images

from metatoken_node import Config, Describer, MetaTokenError
from metatoken_node.captions.describer import Description, ObjectMention
from metatoken_node.captions.generation import Written, log_probabilities
from metatoken_node.cli.describe import marked
from metatoken_node.fusion.bundle import shipped_bundle
from metatoken_node.recordings.images import read_image
from metatoken_node.training.caption_corpus import Corpus
from metatoken_node.training.photos import read_photos


@pytest.fixture
def frame(data):
    return data / "driving" / "jaad-0044" / "frames" / "000030.jpg"


def dictating(text):
    def generate(model, turn, *_):
        written = []
        for token in model.vocabulary.tokenize(text):
            log_p = log_probabilities(turn.prediction.logits)
            written.append(Written(token, float(log_p[token]), turn.prediction))
            [turn] = model.decoder.extend([(turn.strand, model.embed([token]))])
        return written

    return generate


def test_describe_prints_the_contracts_json_and_goes_past_a_bad_file(portrait, tmp_path, capsys):
    frame = save_images(tmp_path, [portrait], ["man.png"]) / "man.png"
    (tmp_path / "bad.jpg").write_text("not an image")
    assert run("describe", tmp_path / "bad.jpg", frame, "--json", "--correct") == 1
    printed = capsys.readouterr()
    [image] = json.loads(printed.out)["images"]
    assert "bad.jpg" in printed.err
    assert image["path"] == str(frame)
    assert all(
        image["text"][each["start"] : each["end"]] == each["word"] for each in image["mentions"]
    )
    person = next(each for each in image["mentions"] if each["category"] == "person")
    assert person["p_hallucination"] < 0.3
    assert person["word"] in image["corrected"]


def test_an_object_that_is_not_there_is_doubted_and_dropped(describer, frame, monkeypatch):
    """The model is made to say the text, so the features are its own."""
    text = " A car is on the street. A giraffe stands there."
    monkeypatch.setattr("metatoken_node.captions.captioner.generate", dictating(text))
    found = describer.describe(read_image(frame), correct=True)
    assert [(each.category, each.doubted) for each in found.mentions] == [
        ("car", False),
        ("giraffe", True),
    ]
    assert found.masked == "A car is on the street. A [IDK] stands there."
    assert found.corrected == "A car is on the street."


def test_the_terminal_marks_each_object_and_takes_no_orders_from_the_text():
    dog = ObjectMention("dog", "dog", 6, 9, 0.83, True)
    description = Description("\x1b[2JA dog.", (dog,), "", None)
    assert marked(description, in_colour=False) == "[2JA dog [doubted, 83%]."


def test_another_kind_of_bundle_and_an_unfitted_clip_are_refused():
    with pytest.raises(MetaTokenError, match="a bundle for pedestrians, not for captions"):
        Describer(Config(describe={"bundle": shipped_bundle(Config().model)}))
    with pytest.raises(MetaTokenError, match="fitted without CLIPScore"):
        Describer(Config(describe={"clip": "some/clip"}))


def random_clip(folder):
    transformers = pytest.importorskip("transformers")
    shape = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    letters = [each + end for each in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")]
    words = {word: at for at, word in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    text = shape | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53}
    transformers.set_seed(0)
    transformers.CLIPModel(
        transformers.CLIPConfig(text_config=text, vision_config=shape)
    ).save_pretrained(folder)
    tokenizer = transformers.CLIPTokenizer(vocab=words, merges=[])
    transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer).save_pretrained(folder)
    return folder


@pytest.mark.parity
@pytest.mark.slow
def test_a_caption_bundle_is_fitted_with_clip_and_evaluated(
    data, own_outputs, tmp_path, monkeypatch, capsys
):
    """The model is made to name what each photo shows, and a thing that none does.

    Its own words turn on near ties, so the number of true mentions would vary with the processor.
    """
    photos, bundle = few_photos(data, tmp_path / "photos", 10), tmp_path / "b"
    shown = {each.read().tobytes(): each.objects[0][0] for each in read_photos(photos)}
    caption, absent = Corpus._caption, ["giraffe", "zebra", "bear"]

    def scripted(corpus, image, decoding):
        names = [shown[image.tobytes()], absent[int(image.sum()) % 3]][
            :: (-1) ** (int(image.sum()) % 2)
        ]
        text = " There is a {}. There is a {}.".format(*names)
        monkeypatch.setattr("metatoken_node.captions.captioner.generate", dictating(text))
        return caption(corpus, image, decoding)

    monkeypatch.setattr(Corpus, "_caption", scripted)
    settings = "--config", config_file(tmp_path, describe={"clip": random_clip(tmp_path / "clip")})

    assert run("calibrate-captions", photos, *settings, "--out", bundle) == 0
    capsys.readouterr()
    monkeypatch.setattr("metatoken_node.evaluation.splits.SPLITS", 2)
    options = "--bundle", bundle, "--splits", "--plots", tmp_path, "--json"
    assert run("evaluate-captions", photos, *settings, *options) == 0
    tables = json.loads(capsys.readouterr().out)
    assert tables["mentions"]["bundle"]["auroc"]["value"] > 0.6
    before, after = (
        tables["chair"][each]["chair_i"]["value"] for each in ("as generated", "corrected")
    )
    assert (
        after
        <= before
        == pytest.approx(
            tables["mentions"]["bundle"]["hallucinated"] / tables["mentions"]["bundle"]["mentions"]
        )
    )
    assert {"L, LR", "E, GB", "M*, LR", "M, GB", "M^clip, GB"} <= tables["splits"].keys()
    assert (tmp_path / "lasso.png").exists()
