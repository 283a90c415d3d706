import subprocess
import sys

import pytest
from scenes import ROOT

from metatoken_node import Config, MetaTokenError
from metatoken_node.recordings import open_recording
from metatoken_node.ros.settings import flatten, nested

CLEAN = "cameras:\n  front:\n    horizon: 0.6\nmodel:\n  precision: fp32\nfilter:\n  thv2: false\n"


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "config.yaml"
    path.write_bytes(text.encode(encoding))
    return Config.load(path)


def test_both_filters_are_on_by_default():
    assert Config().filter.thv2
    assert Config().filter.plausibility


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("0.6", ".6"), "utf-8"),
        (CLEAN.replace("0.6", "6e-1"), "utf-8"),
        (CLEAN.replace("0.6", "'0.60'"), "utf-8"),
        (CLEAN.replace("false", "Off").replace("fp32", "FP32"), "utf-8"),
        (CLEAN + "player:\n  # rate: 2\n", "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text, encoding):
    config = load(tmp_path, text, encoding)
    assert config == load(tmp_path, CLEAN)
    assert config.camera().horizon == 0.6


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("filter: {thv3: true}", "unknown key filter.thv3"),
        ("filtre:", "unknown key filtre"),
        ("cameras: {front: {horizon: 60}}", "cameras.front.horizon"),
        ("cameras: {front: {horizon: .nan}}", "cameras.front.horizon"),
        ("cameras:\n front:\n  horizon: 0,6", "0,6"),
        ("cameras: {front: {topic: a b}}", "cameras.front.topic"),
        ("cameras: {my-camera: {}}", "my-camera"),
        ("model: {threads: true}", "model.threads"),
        ("model: {}\nmodel: {}", "duplicate key"),
        ("model:\n\tthreads: 2", "line 2"),
        ("- 1", "keys and values"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, named):
    with pytest.raises(MetaTokenError, match=named) as error:
        load(tmp_path, text)
    assert "config.yaml" in str(error.value)
    assert "\n" not in str(error.value)


def test_paths_start_from_the_files_folder(tmp_path, monkeypatch):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc" / "c.yaml").write_text("cameras: {front: {bundle: my.bundle}}")
    monkeypatch.chdir(tmp_path)
    assert Config.load("etc/c.yaml").camera(horizon=0.5).bundle == tmp_path / "etc" / "my.bundle"


def test_a_ros_parameter_file_is_a_config():
    config = Config.load(ROOT / "launch" / "multi_camera.yaml")
    assert config.camera("rear").topic == "rear/image_raw"
    with pytest.raises(MetaTokenError, match="choose one of front, rear"):
        config.camera()


def test_flat_settings_round_trip(tmp_path):
    config = load(tmp_path, CLEAN)
    assert Config(**nested({each.name: each.value for each in flatten(config)})) == config


def test_the_reference_page_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "scripts" / "config_reference.py"])
    assert page == (ROOT / "docs" / "configuration.md").read_bytes()


@pytest.mark.parametrize(
    ("regions", "named"),
    [
        ("squares", "'quadrants' or 'grid'"),
        ("{a: [0, 0, 1]}", "left, top"),
        ("{a: [0, 0, 640, 1]}", "640"),
        ("{}", "at least 1"),
    ],
)
def test_bad_regions_are_named(tmp_path, regions, named):
    (tmp_path / "c.yaml").write_text(f"cameras: {{front: {{regions: {regions}}}}}")
    with pytest.raises(MetaTokenError, match=named):
        Config.load(tmp_path / "c.yaml")


@pytest.mark.parametrize("form", ["{0}: &{0} [{1}]", "{0}: &{0} {{<<: [{1}]}}"])
@pytest.mark.parametrize("name", ["config.yaml", "sequence.yaml"])
def test_nested_aliases_are_refused_before_they_are_expanded(tmp_path, form, name):
    lines = [form.format(f"a{at}", ",".join([f"*a{at - 1}"] * 9)) for at in range(1, 13)]
    (tmp_path / "0.png").touch()
    (tmp_path / name).write_text("\n".join(["a0: &a0 {x: 1}", *lines, "horizon: *a12"]))
    with pytest.raises(MetaTokenError, match="aliases expand past the limit"):
        Config.load(tmp_path / name) if name == "config.yaml" else open_recording(tmp_path)


def test_an_ordinary_alias_is_read(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "cameras: {a: &one {horizon: 0.4}, b: {<<: *one, bonnet: 0.9}}"
    )
    assert Config.load(tmp_path / "c.yaml").camera("b").horizon == 0.4
