import json
import subprocess
import sys

import numpy as np
import pytest
from scenes import ROOT, config_file, excerpt, read_lines, run, save_images

from metatoken_node.recordings import open_recording
from metatoken_node.recordings.images import read_image


def test_replay_writes_the_contracts_lines_and_a_video(data, tmp_path):
    drive = excerpt(data / "driving" / "jaad-0044", tmp_path / "drive", [30, 31])
    assert run("replay", drive, "--out", tmp_path / "out") == 0
    lines = read_lines(tmp_path / "out")
    assert [(line["frame"], line["stamp_ns"], line["horizon"]) for line in lines] == [
        (0, 3_003_000_000, 0.6),
        (1, 3_103_100_000, 0.6),
    ]
    region = lines[0]["regions"][1]
    assert (region["name"], region["box"]) == ("far_right", [640, 324, 1280, 518])
    assert (region["state"], region["reason"]) == ("pedestrian", None)
    wrong = {"yes": 1 - region["p_pedestrian"], "no": region["p_pedestrian"]}[region["answer"]]
    assert region["p_hallucination"] == pytest.approx(wrong, abs=1e-3)
    first, second = (line["pedestrians"][0] for line in lines)
    placing = {"distance_m", "position_m", "range_m", "velocity_mps", "time_to_contact_s"}
    assert first.keys() == {"box", "score", "track_id", *placing}
    assert (first["track_id"], second["track_id"], first["distance_m"]) == (1, 1, None)
    assert 640 < first["box"][0] < first["box"][2] < first["box"][0] + 100
    frames = list(open_recording(tmp_path / "out" / "annotated.mp4"))
    assert [frame.stamp_ns for frame in frames] == [0, 100_000_000]
    left, top, _, bottom = map(round, first["box"])
    edge = frames[0].image[top + 10 : bottom - 10, left - 2 : left + 3]
    assert edge.mean(axis=(0, 2)).max() > 240


def test_replay_goes_on_past_frames_that_it_cannot_see(street, tmp_path, caplog):
    folder = save_images(tmp_path / "in", [street, np.zeros((101, 333, 3), np.uint8)])
    (folder / "000.png").write_bytes(b"not an image")
    assert run("replay", folder, "--out", tmp_path / "out", "--fps", 5) == 0
    lines = read_lines(tmp_path / "out")
    assert [{each["reason"] for each in line["regions"]} for line in lines] == [
        {"fault"},
        {"blind"},
    ]
    assert (lines[1]["stamp_ns"], lines[1]["crop_widened"]) == (200_000_000, True)
    assert "crop is widened" in caplog.text
    assert len(list(open_recording(tmp_path / "out" / "annotated.mp4"))) == 2


def test_earlier_results_are_kept(clip, tmp_path, capsys):
    (tmp_path / "detections.jsonl").write_text("earlier")
    assert run("replay", clip, "--out", tmp_path) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "detections.jsonl").read_text() == "earlier"


@pytest.mark.parametrize(
    ("option", "named"),
    [
        (["--horizon", 55], "horizon"),
        (["--config", "gone.yaml"], "gone.yaml"),
        (["--camera", "x"], "front"),
    ],
)
def test_an_error_is_one_line(clip, tmp_path, capsys, option, named):
    assert run("replay", clip, "--out", tmp_path, *option) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert named in line


def test_preview_draws_the_calibrated_horizon_without_the_model(tmp_path):
    save_images(tmp_path, [np.zeros((720, 1280, 3), np.uint8)])
    lens = ROOT / "calibration" / "example_camera.yaml"
    camera = {"calibration": str(lens), "pitch_deg": 5, "height_m": 1.4}
    (tmp_path / "c.yaml").write_text(json.dumps({"cameras": {"front": camera}}))
    script = (
        "import sys; sys.modules.update(llama_cpp=None, onnxruntime=None)\n"
        "from metatoken_node.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "preview", "000.png", "--config", "c.yaml"]
    subprocess.run(command, cwd=tmp_path, check=True)
    column = read_image(tmp_path / "preview.png")[:, 600].astype(int)
    assert (column[:, 2] - column[:, 0]).argmax() == pytest.approx(360 - 800 * 0.0875, abs=2)


@pytest.mark.slow
def test_prepare_then_doctor_names_a_deadline_that_is_too_short(tmp_path, capsys):
    (tmp_path / "c.yaml").write_text("filter: {deadline_s: 0.1}\ncameras: {front: {horizon: 0.5}}")
    assert run("prepare", "--config", tmp_path / "c.yaml") == 0
    assert run("doctor", "--config", tmp_path / "c.yaml") == 1
    report = capsys.readouterr().out
    assert "FIX  latency" in report
    assert "ok   camera front" in report


def test_a_run_that_cannot_start_replaces_nothing(street, tmp_path):
    folder = save_images(tmp_path, [street[:20]])
    (folder / "detections.jsonl").write_text("earlier")
    assert run("replay", folder, "--out", folder, "--overwrite") == 1
    assert (folder / "detections.jsonl").read_text() == "earlier"


@pytest.mark.slow
def test_bench_reports_the_ratio_of_its_two_timings(clip, tmp_path, capsys):
    config = config_file(tmp_path, schedule={"vlm_rate_hz": 5})
    assert run("bench", clip, "--frames", 1, "--config", config, "--json") == 0
    timings = json.loads(capsys.readouterr().out)
    ratio = timings["baseline_seconds_per_frame"] / timings["seconds_per_frame"]
    assert timings["speedup"] == pytest.approx(ratio, rel=0.01)
    assert list(timings["stages"]) == [
        "mosaic",
        "boxes",
        "encoder",
        "decoder",
        "vlm_pass",
        "scoring",
        "filtering",
        "frame",
    ]
    pass_s = timings["stages"]["vlm_pass"]["median_s"]
    assert timings["vlm_speedup"] == pytest.approx(
        timings["baseline_seconds_per_frame"] / pass_s, rel=0.01
    )
    assert timings["frames"] == 2
    assert (timings["width_px"], timings["height_px"]) == (640, 272)
