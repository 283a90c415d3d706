"""Nothing that a user has is lost, however a command is pointed or ended."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from containers import contents, specks, write_bag, write_waymo_v1, write_waymo_v2
from scenes import config_file, excerpt, read_lines, run, save_images

from metatoken_node.config import ModelConfig
from metatoken_node.fusion.bundle import shipped_bundle
from metatoken_node.outputs.destination import claimed, superseding
from metatoken_node.recordings import open_recording
from metatoken_node.system.stopping import Stopped, stoppable, uninterrupted

METATOKEN = [sys.executable, "-m", "metatoken_node"]


def everything(folder):
    return {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def started(clip, out, **options):
    command = [*METATOKEN, "replay", clip, "--horizon", "0.5", "--out", out]
    process = subprocess.Popen(command, **options)
    saved = out / "observations.jsonl"
    while not (saved.exists() and saved.stat().st_size) and process.poll() is None:
        time.sleep(0.05)
    return process


@pytest.mark.parametrize(
    "command",
    [
        "convert data --end 1 --out data/bag",
        "convert data/bag/metadata.yaml --out data/bag",
        "convert link --out data/bag",
        "convert data --out link",
        "replay data --out data",
        "refilter data/bag --config results/report.html --out results",
        "preview frames --out frames/000.png",
        "preview frames --out frames/new.png",
        "preview linked --out frames/001.png",
    ],
)
def test_no_command_changes_what_it_reads(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("convert", save_images(tmp_path / "frames", specks(2)), "--out", "data/bag") == 0
    (tmp_path / "link").symlink_to("data/bag")
    for name in ("linked", "results"):
        (tmp_path / name).mkdir()
    (tmp_path / "linked" / "0.png").symlink_to("../frames/001.png")
    (tmp_path / "results" / "report.html").write_text("filter: {}")
    before = everything(tmp_path)
    assert run(*command.split(), "--overwrite") == 1
    assert "would change the input" in capsys.readouterr().err
    assert everything(tmp_path) == before


@pytest.mark.parametrize("out", ["my.bundle", "drive/labels.json", "config.yaml"])
def test_calibrate_keeps_its_bundle_labels_and_config(data, out, tmp_path, capsys):
    drive = excerpt(data / "driving" / "jaad-0044", tmp_path / "drive", [30])
    bundle = shutil.copy(shipped_bundle(ModelConfig()), tmp_path / "my.bundle")
    config = config_file(tmp_path, cameras={"front": {"bundle": bundle}})
    assert run("calibrate", drive, "--config", config, "--out", tmp_path / out, "--overwrite") == 1
    assert "would change the input" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["replay", "convert"])
def test_earlier_results_outlive_an_overwrite_that_fails(command, street, tmp_path):
    assert run(command, save_images(tmp_path / "in", [street]), "--out", tmp_path / "out") == 0
    (tmp_path / "in" / "000.png").write_text("no image")
    before = everything(tmp_path)
    assert run(command, tmp_path / "in", "--out", tmp_path / "out", "--overwrite") == 1
    assert everything(tmp_path) == before


def test_an_overwrite_that_succeeds_leaves_nothing_of_the_earlier(tmp_path):
    (tmp_path / "a").write_text("earlier")
    with claimed([tmp_path / "a"], [], overwrite=True), superseding([tmp_path / "a"]):
        (tmp_path / "a").write_text("new")
    assert everything(tmp_path) == {tmp_path / "a": b"new"}


def test_a_second_run_is_refused_before_the_first_has_written(clip, tmp_path, capsys):
    with claimed([tmp_path / "detections.jsonl"], [], overwrite=False):
        assert run("replay", clip, "--out", tmp_path, "--overwrite") == 1
    assert "another run is writing" in capsys.readouterr().err
    assert everything(tmp_path) == {}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_closes_every_output(clip, tmp_path, number):
    with started(clip, tmp_path, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as first:
        assert run("refilter", tmp_path, "--out", tmp_path, "--overwrite") == 1
        first.send_signal(number)
        first.send_signal(number)
    assert first.returncode == 128 + number
    stamps, _, damage = contents(tmp_path / "bag")
    assert (stamps, damage) == ([each["stamp_ns"] for each in read_lines(tmp_path)], [])
    assert len(list(open_recording(tmp_path / "annotated.mp4"))) == len(stamps) > 0
    assert not list(tmp_path.glob(".*"))


def test_a_killed_run_leaves_whole_lines_and_no_lock(clip, tmp_path):
    with started(clip, tmp_path) as process:
        process.kill()
    assert read_lines(tmp_path)
    assert run("refilter", tmp_path, "--out", tmp_path / "again") == 0
    with claimed([tmp_path / "detections.jsonl"], [], overwrite=True):
        pass


def test_a_signal_waits_for_the_frame_that_is_being_written():
    written = []
    with pytest.raises(Stopped), stoppable(), uninterrupted():
        signal.raise_signal(signal.SIGTERM)
        written.append("frame")
    assert written == ["frame"]


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_full_disk_is_one_line_and_keeps_the_earlier_bag(tmp_path, storage):
    source = save_images(tmp_path / "in", specks(40))
    command = ["convert", source, "--fps", "1", "--storage", storage, "--out", tmp_path / "out"]
    assert run(*command, "--end", 1) == 0
    before = everything(tmp_path)
    ended = subprocess.run(
        [*METATOKEN, *command, "--overwrite"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    assert everything(tmp_path) == before


def test_latin_1_names_work_everywhere(streets, tmp_path, capfdbinary):
    name = os.fsdecode("Göteborg".encode("latin-1"))
    folder = save_images(tmp_path / name, streets[:2], [f"{name}{at}.png" for at in (0, 1)])
    (folder / f"{name}2.png").write_text("no image")
    out = tmp_path / f"{name}-out"
    assert run("replay", folder, "--out", out) == 0
    assert "G\\xf6teborg2.png" in read_lines(out)[2]["problem"]
    assert os.fsencode(out / "report.html") in capfdbinary.readouterr().out
    for source in (out, out / "bag"):
        assert run("refilter", source, "--out", out / name, "--overwrite") == 0
    assert run("preview", out / "annotated.mp4", "--out", out / f"{name}.png") == 0
    for storage in ("sqlite3", "mcap"):
        bag = tmp_path / storage / name
        assert run("convert", folder, "--storage", storage, "--out", bag) == 0
        stamps, _, damage = contents(bag)
        assert (len(stamps), damage) == (3, [])


@pytest.mark.parametrize("write", [write_waymo_v1, write_waymo_v2, partial(write_bag, kind="ros1")])
def test_any_recording_may_lie_in_a_latin_1_folder(write, tmp_path):
    (tmp_path / "in").mkdir()
    write(tmp_path / "in", specks(2))
    assert (
        run("convert", (tmp_path / "in").rename(tmp_path / "\udce9"), "--out", tmp_path / "out")
        == 0
    )
    assert len(contents(tmp_path / "out")[0]) == 2
