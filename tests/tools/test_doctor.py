import json

import pytest
from scenes import config_file, run

from metatoken_node import Config
from metatoken_node.tools.doctor import checks as doctor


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


def test_operators_on_the_cpu_are_counted(models):
    operators = models.boxes.session.placement()
    if set(operators) != {"CPUExecutionProvider"}:
        pytest.skip("needs an ONNX Runtime without CUDA")
    finding = doctor.placed("boxes", "CUDAExecutionProvider", operators)
    assert operators.total() > 200
    assert f"{operators.total()} of {operators.total()} operators on the CPU" in finding.detail
    assert finding.fix


@pytest.mark.slow
def test_the_full_check_compares_int8_with_fp32_and_writes_a_report(tmp_path):
    config = config_file(tmp_path, sources="boxes")
    run("doctor", "--full", "--config", config, "--out", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    [cpu] = [each for each in report["findings"] if each["subject"] == "cpu"]
    assert (" 0 opposed" in cpu["detail"], cpu["fix"]) == (True, None)
    assert "onnx" in report["packages"]
