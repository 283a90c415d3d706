import pytest

from metatoken_node import Config
from metatoken_node.tools import doctor


def fixes(config):
    return {finding.subject: finding.fix for finding in doctor.examine(config)}


def test_a_model_that_fell_back_to_the_cpu_and_a_missing_bundle_are_found(model, monkeypatch):
    if model.decoder.offloaded_layers:
        pytest.skip("needs a llama.cpp without a GPU")
    monkeypatch.setattr(doctor, "gpu_identity", lambda: "Orin, 8.7, 540.4")
    found = fixes(Config(cameras={"rear": {"bundle": "gone.bundle"}}))
    assert "use-gpu" in found["encoder"]
    assert "use-gpu" in found["decoder"]
    assert "gone.bundle" in found["camera rear"]


def test_an_unprepared_board_is_told_to_prepare(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert "metatoken prepare" in fixes(Config())["model"]
