import json
import math
import re
import zipfile
from functools import reduce
from operator import getitem

import lightgbm
import numpy as np
import pytest
import safetensors.numpy
from scenes import ROOT

from metatoken_node import MetaTokenError
from metatoken_node.config import ModelConfig
from metatoken_node.fusion.bundle import Bundle, shipped_bundle
from metatoken_node.scoring.archive import FORMAT_VERSION, Binding
from metatoken_node.scoring.meta_model import MetaModel
from metatoken_node.scoring.trees import load_trees
from metatoken_node.training.meta_fit import fit_trees

SHIPPED = shipped_bundle(ModelConfig())


def rewritten(path, name, change):
    with zipfile.ZipFile(SHIPPED) as old, zipfile.ZipFile(path, "w") as new:
        for member in old.namelist():
            content = old.read(member)
            new.writestr(member, change(content) if member == name else content)
    return path


def test_a_bundle_round_trips_and_holds_no_pickle(models, tmp_path):
    bundle = Bundle.load(SHIPPED, models)
    bundle.save(tmp_path / "copy.bundle")
    copy = Bundle.load(tmp_path / "copy.bundle", models)
    current = bundle.manifest.model_copy(update={"format_version": FORMAT_VERSION})
    assert (copy.manifest, copy.trees) == (current, bundle.trees)
    assert np.array_equal(
        copy.evidence.refiner.hidden_weight, bundle.evidence.refiner.hidden_weight
    )
    names = zipfile.ZipFile(SHIPPED).namelist()
    assert {name.partition(".")[2] for name in names} == {"json", "txt", "safetensors"}


def test_the_shipped_bundle_is_fitted_on_jaad_and_coco_alone(models):
    sources = Bundle.load(SHIPPED, models).manifest.fitted_on
    assert {source[:4] for source in sources} == {"jaad", "coco"}


@pytest.mark.parametrize(
    "change",
    [
        {"weights_sha256": "0" * 64},
        {"prompt": "Is there a dog?"},
        {"attention_layers": (1,)},
        {"layout": "one tile a region"},
    ],
)
def test_a_mismatch_is_refused_naming_only_what_differs(models, change, monkeypatch):
    other = models.vlm.binding(**change)
    monkeypatch.setattr(models.vlm, "binding", lambda: other)
    with pytest.raises(MetaTokenError) as error:
        Bundle.load(SHIPPED, models)
    assert [name for name in Binding.model_fields if f"{name} is" in str(error.value)] == [*change]


def test_a_later_format_is_refused(models, tmp_path):
    def later(content):
        return json.dumps(json.loads(content) | {"format_version": 99})

    with pytest.raises(MetaTokenError, match="has bundle format 99"):
        Bundle.load(rewritten(tmp_path / "b", "manifest.json", later), models)


def test_a_damaged_file_is_refused(models, tmp_path):
    whole = SHIPPED.read_bytes()
    for content in (b"", whole[:5000], whole[:5000] + bytes(100) + whole[5100:]):
        (tmp_path / "b").write_bytes(content)
        with pytest.raises(MetaTokenError, match="not a whole calibration bundle"):
            Bundle.load(tmp_path / "b", models)


def test_missing_and_non_finite_features_get_no_probability(models):
    trees = Bundle.load(SHIPPED, models).trees["regions"]
    whole = dict.fromkeys(lightgbm.Booster(model_str=trees).feature_name(), 0.0)
    rows = [whole, whole | {"E": math.nan}, whole | {"E": math.inf}, {"E": 0.0}]
    assert list(np.isnan(MetaModel(trees, 1, 0).probabilities(rows))) == [False, True, True, True]


def test_unmerged_patches_have_a_bundle_of_their_own(describer, models):
    unmerged = describer.captioner.model
    path = shipped_bundle(unmerged.config)
    assert Bundle.read(path).manifest.binding == unmerged.binding()
    with pytest.raises(MetaTokenError, match="merges is"):
        Bundle.load(path, models)


def without(*keys):
    def change(content):
        manifest = json.loads(content)
        del reduce(getitem, keys[:-1], manifest)[keys[-1]]
        return json.dumps(manifest)

    return change


def edited(pattern, new):
    return lambda content: re.sub(pattern, new, content.decode(), count=1)


def with_array(change):
    def rewrite(content):
        arrays = safetensors.numpy.load(content)
        name = "refiner.hidden_weight"
        return safetensors.numpy.save(arrays | {name: change(arrays[name])})

    return rewrite


@pytest.mark.parametrize(
    ("member", "change", "named"),
    [
        ("manifest.json", without("fits", "regions"), "lacks fits.regions"),
        ("manifest.json", without("fits", "cells", "thresholds", "far"), "cells.thresholds.far"),
        ("manifest.json", edited(r'"slope": ', '"slope": -'), "slope is not positive"),
        ("trees/regions.txt", lambda _: "broken", "lacks 'feature_names'"),
        ("trees/cells.txt", lambda text: text[: len(text) // 2], "trees are missing"),
        ("trees/boxes.txt", edited(r"left_child=-?\d+", "left_child=0"), "tree is broken"),
        ("trees/regions.txt", edited(r"split_feature=\d+", "split_feature=999"), "tree is broken"),
        ("trees/regions.txt", edited(r"leaf_value=\S+", "leaf_value=nan"), "tree is broken"),
        ("trees/regions.txt", edited("yes_margin", "other"), "other, which is no feature"),
        ("arrays.safetensors", with_array(lambda each: each[1:]), "do not fit"),
        ("arrays.safetensors", with_array(lambda each: each * np.nan), "not finite"),
    ],
)
def test_a_bundle_that_could_not_score_is_refused_as_it_loads(
    models, tmp_path, member, change, named
):
    with pytest.raises(MetaTokenError, match=named):
        Bundle.load(rewritten(tmp_path / "b", member, change), models)


def test_trees_with_any_line_spoilt_are_refused_or_give_a_number():
    with zipfile.ZipFile(ROOT / "tests" / "formats" / "1" / "pedestrians.bundle") as stored:
        lines = stored.read("trees/cells.txt").decode().splitlines()
    for at, line in enumerate(lines[:50]):
        key = line.partition("=")[0]
        for spoilt in (
            "",
            line[: len(line) // 2],
            f"{line} 7",
            f"{key}=x",
            f"{key}=-1",
            f"{key}=9",
        ):
            try:
                model = MetaModel("\r\n".join([*lines[:at], spoilt, *lines[at + 1 :]]))
            except (ValueError, KeyError):
                continue
            rows = [dict.fromkeys(model.names, 0.0)]
            assert 0 <= model.probabilities(rows)[0] <= 1
            assert len(model.contributions(rows)) == 1


@pytest.mark.parametrize("feature", [[0.0, 0.0], [0.0, math.nan], [0.0, 1.0]])
def test_trees_with_one_leaf_or_a_split_on_missing_values_are_whole(feature):
    table, truth = np.tile(feature, 20)[:, None], np.tile([False, True], 20)
    fitted = fit_trees(table, truth, ["x"], "")
    assert load_trees(fitted.model_to_string()).predict(table) == pytest.approx(
        fitted.predict(table)
    )
