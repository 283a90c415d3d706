"""What replay, refilter and convert write, read back as a user's tools would."""

import json
import subprocess
import sys

import numpy as np
import pytest
import yaml
from containers import (
    contents,
    cut,
    specks,
    stamps,
    storage_of,
    write_bag,
    write_preper,
    write_waymo_v1,
    write_waymo_v2,
)
from mcap.reader import make_reader
from scenes import excerpt, read_lines, run, save_images

from metatoken_node.config import CameraConfig
from metatoken_node.recordings import open_recording


@pytest.fixture(scope="module")
def replayed(streets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replayed")
    source = write_preper(folder / "in", streets[8:11])
    assert run("replay", source, "--horizon", 0.5, "--out", folder / "out") == 0
    return folder / "out"


@pytest.mark.parametrize("write", [write_waymo_v1, lambda *given: write_bag(*given, "ros1+lz4")])
def test_the_same_frames_give_the_same_lines_in_any_container(streets, replayed, tmp_path, write):
    source = write(tmp_path, streets[8:11])
    assert run("replay", source, "--horizon", 0.5, "--out", tmp_path / "out") == 0
    assert read_lines(tmp_path / "out") == read_lines(replayed)


def test_the_bag_holds_the_images_and_the_nodes_topics_for_mcaps_own_reader(replayed):
    with (replayed / "bag" / "bag.mcap").open("rb") as file:
        found = list(make_reader(file, validate_crcs=True).iter_messages())
    assert {channel.topic: schema.name for schema, channel, _ in found} == {
        "/front/description": "std_msgs/msg/String",
        "/front/image_raw/compressed": "sensor_msgs/msg/CompressedImage",
        "/metatoken/front/observations": "metatoken_msgs/msg/Observation",
        "/metatoken/front/annotations": "foxglove_msgs/msg/ImageAnnotations",
        "/metatoken/front/details": "metatoken_msgs/msg/VerdictDetails",
        "/metatoken/front/verdicts": "metatoken_msgs/msg/RegionVerdictArray",
        "/metatoken/front/detections": "vision_msgs/msg/Detection2DArray",
    }
    assert [each.log_time for _, channel, each in found if "verdicts" in channel.topic] == stamps(3)
    metadata = yaml.safe_load((replayed / "bag" / "metadata.yaml").read_text())
    assert metadata["rosbag2_bagfile_information"]["version"] == 8


@pytest.mark.parametrize("source", ["", "observations.jsonl", "bag"])
def test_refilter_repeats_the_verdicts_without_the_model(replayed, tmp_path, source):
    script = (
        "import sys; sys.modules.update(llama_cpp=None, onnxruntime=None, rclpy=None)\n"
        "from metatoken_node.cli.main import main; sys.exit(main())"
    )
    subprocess.run(
        [sys.executable, "-c", script, "refilter", replayed / source, "--out", tmp_path], check=True
    )
    assert read_lines(tmp_path) == read_lines(replayed)


def test_refilter_takes_other_thresholds_and_observations_that_were_cut_off(
    replayed, tmp_path, caplog
):
    (tmp_path / "c.yaml").write_text("filter: {far_yes_from: 0, close_yes_from: 0, strong_from: 0}")
    (tmp_path / "cut.jsonl").write_bytes((replayed / "observations.jsonl").read_bytes()[:-50])
    assert (
        run("refilter", tmp_path / "cut.jsonl", "--config", tmp_path / "c.yaml", "--out", tmp_path)
        == 0
    )
    lines = read_lines(tmp_path)
    assert len(lines) == 2
    assert {each["state"] for line in lines for each in line["regions"] if each["answer"]} == {
        "pedestrian"
    }
    assert "cut off" in caplog.text


def test_no_command_replaces_its_own_input(replayed, capsys):
    for command, source, out in [
        ("replay", "bag", ""),
        ("replay", "annotated.mp4", ""),
        ("convert", "bag/bag.mcap", "bag"),
        ("refilter", "", ""),
    ]:
        assert run(command, replayed / source, "--out", replayed / out, "--overwrite") == 1
        assert "choose another --out" in capsys.readouterr().err


def test_a_cut_bag_is_replayed_from_start_to_its_end_and_says_so(streets, tmp_path, caplog):
    bag = write_bag(tmp_path, streets[:4], "mcap")
    cut(storage_of(bag), 0.9)
    assert run("replay", bag, "--start", "0.2s", "--out", tmp_path / "out") == 0
    assert [line["frame"] for line in read_lines(tmp_path / "out")] == [2]
    assert "was cut off" in caplog.text
    assert "was cut off" in (tmp_path / "out" / "report.html").read_text()


def test_a_run_of_corrupt_frames_is_all_unknown_and_an_error(tmp_path, capsys):
    (tmp_path / "0.jpg").write_text("x")
    assert run("replay", tmp_path, "--out", tmp_path / "out") == 1
    [line] = read_lines(tmp_path / "out")
    assert {each["reason"] for each in line["regions"]} == {"fault"}
    assert "0.jpg" in line["problem"]
    assert "no frame can be decoded" in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--raw", "--storage", "MCAP"]])
def test_convert_keeps_pixels_stamps_labels_and_calibration(tmp_path, options):
    source = open_recording(write_waymo_v2(tmp_path / "in", specks(3)))
    command = "convert", tmp_path / "in", "--out", tmp_path / "out", *options
    assert [run(*command), run(*command), run(*command, "--overwrite")] == [0, 1, 0]
    times, images, damage = contents(tmp_path / "out")
    assert (times, damage) == (stamps(3), [])
    assert np.array_equal(images, specks(3))
    copy = open_recording(storage_of(tmp_path / "out"))
    assert [each.labels for each in copy] == [each.labels for each in source]
    assert (copy.lens, copy.mounted(CameraConfig())) == (
        source.lens,
        source.mounted(CameraConfig()),
    )


def test_convert_never_empties_a_folder_that_is_not_its_bag(tmp_path):
    for name in ("in", "photos"):
        save_images(tmp_path / name, specks(1))
    assert run("convert", tmp_path / "in", "--out", tmp_path / "photos", "--overwrite") == 1
    assert (tmp_path / "photos" / "000.png").exists()


def test_evaluate_scores_a_converted_drive_as_it_does_the_folder(data, tmp_path, capsys):
    drive = excerpt(data / "driving" / "jaad-0044", tmp_path / "drive", [30, 31])
    assert run("convert", drive, "--out", tmp_path / "bag") == 0
    capsys.readouterr()
    figures = []
    for source in (drive, tmp_path / "bag"):
        assert run("evaluate", source, "--json") == 0
        figures.append(json.loads(capsys.readouterr().out))
    assert figures[0] == figures[1]


def test_evaluate_names_the_camera_that_has_no_labels(tmp_path, capsys):
    assert run("evaluate", write_waymo_v1(tmp_path, specks(1)), "--topic", "side_left") == 1
    assert "camera SIDE_LEFT has no camera_labels" in capsys.readouterr().err
