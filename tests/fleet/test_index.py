import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from containers import stamps
from primaries import write_audited_bag
from rosbags.highlevel import AnyReader
from scenes import run, save_images

from metatoken_node.fleet import tasks
from metatoken_node.fleet.sampling import sampled
from metatoken_node.outputs.cut_bag import cut_bag
from metatoken_node.outputs.video import VideoWriter
from metatoken_node.outputs.walking import walk
from metatoken_node.recordings import Frame, open_recording

OPTIONS = "--horizon", 0.5, "--fps", 5


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, streets):
    """A video, a bag and a dark image folder, beside a broken file."""
    fleet = tmp_path_factory.mktemp("fleet")
    with closing(VideoWriter(fleet / "day.MP4")) as video:
        for image, stamp_ns in zip(streets[8:13], stamps(5), strict=True):
            video.write(image, stamp_ns)
    write_audited_bag(fleet / "bag", streets[9:12], {0: [], 2: []})
    save_images(fleet / "a" / "b" / "night", [streets[10] // 6])
    (fleet / "broken.mp4").write_text("nothing")
    return fleet


@pytest.fixture(scope="module")
def index(fleet):
    assert run("index", fleet, "--out", fleet / "index", *OPTIONS) == 0
    return fleet / "index"


def stored(index):
    """Every table, whatever parts it was written in."""
    tables = {
        name: pyarrow.parquet.read_table(index / f"{name}.parquet").to_pylist()
        for name in ("frames", "pedestrians", "objects")
    }
    tables["frames"] = [each | {"part": None} for each in tables["frames"]]
    for name in ("gists", "pictures"):
        parts = sorted(index.glob(f"parts/*/*/{name}.parquet"))
        tables[name] = [
            row for each in parts for row in pyarrow.parquet.read_table(each).to_pylist()
        ]
    return tables


def hits(capsys, *arguments):
    capsys.readouterr()
    assert run("search", *arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)["hits"]


def test_any_mix_is_indexed_and_a_second_run_adds_nothing(fleet, index, tmp_path, capsys, caplog):
    frames = stored(index)["frames"]
    assert sorted(
        (Path(each["recording"]).name, each["frame"], each["dark"]) for each in frames
    ) == [
        ("bag", 0, False),
        ("bag", 2, False),
        ("day.MP4", 0, False),
        ("day.MP4", 2, False),
        ("day.MP4", 4, False),
        ("night", 0, True),
    ]
    assert sum(each.stat().st_size for each in index.rglob("*.parquet")) < 50_000 * len(frames)
    (tmp_path / "threads.yaml").write_text("model: {threads: 1}")
    assert run("index", fleet, "--out", index, *OPTIONS, "--config", tmp_path / "threads.yaml") == 0
    assert "3 recordings indexed and 1 left out. 0 frames are new" in capsys.readouterr().out
    assert "broken.mp4: not a readable video" in caplog.text
    assert stored(index)["frames"] == frames


def test_a_run_that_was_killed_goes_on_from_its_last_part(
    fleet, index, tmp_path, monkeypatch, capsys
):
    write_part, written = tasks.write_part, []

    def dying(part, rows):
        if written:
            raise KeyboardInterrupt
        written.append(write_part(part, rows))

    given = "index", fleet / "day.MP4", "--out", tmp_path, *OPTIONS
    monkeypatch.setattr(tasks, "FRAMES_A_PART", 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tasks, "write_part", dying)
        run(*given)
    assert run(*given) == 0
    assert "1 frames are new" in capsys.readouterr().out
    whole = [each for each in stored(index)["frames"] if each["recording"].endswith("day.MP4")]
    keys = "frame", "stamp_ns", "time_s", "p_car"
    assert [list(map(each.get, keys)) for each in stored(tmp_path)["frames"]] == [
        list(map(each.get, keys)) for each in whole
    ]


@pytest.mark.slow
def test_a_changed_recording_replaces_its_rows_and_a_primary_is_audited(fleet, tmp_path, streets):
    given = "index", tmp_path / "bag", "--out", tmp_path / "index", "--primary", "/boxes"
    for count in (2, 1):
        shutil.rmtree(tmp_path / "bag", ignore_errors=True)
        write_audited_bag(tmp_path / "bag", streets[10 : 10 + count], {0: []})
        assert run(*given) == 0
    [frame] = stored(tmp_path / "index")["frames"]
    assert (frame["ghosts"], len(list(tmp_path.glob("index/parts/*")))) == (0, 1)


def test_our_own_outputs_are_not_walked_and_a_stray_picture_hides_nothing(tmp_path):
    names = "a.mp4 preview.png out/annotated.mp4 out/bag/bag.mcap out/detections.jsonl out/b.mcap"
    for name in f"{names} clips/001.mp4 clips/metatoken-clips.json deep/1/2/3/4/5/c.bag".split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    found = {
        str(each.relative_to(tmp_path)) for each in walk([tmp_path, tmp_path / "a.mp4"], print)
    }
    assert found == {".", "a.mp4", "out", "deep/1/2/3/4/5/c.bag"}


def test_frames_are_sampled_by_time_and_then_by_change():
    still, walker = np.zeros((2, 360, 640, 3), np.uint8)
    walker[200:218, 300:307] = 80
    frames = [Frame(at * 10**8, (walker if at >= 145 else still).copy) for at in range(200)]
    assert [number for number, _ in sampled(enumerate(frames), 1)] == [0, 108, 153]


def test_a_question_is_asked_once_and_its_events_are_cut_out(index, tmp_path, capsys, caplog):
    first = hits(capsys, index, "night")
    assert Path(first[0]["recording"]).name == "night"
    assert "with 12 new answers" in caplog.text
    outputs = "--clips", tmp_path / "clips", "--export", tmp_path / "coco"
    assert hits(capsys, index, "Is it night?", *outputs) == first
    assert "with 0 new answers" in caplog.text
    rank = next(at for at, each in enumerate(first, 1) if each["recording"].endswith("bag"))
    assert len(list(open_recording(tmp_path / "clips" / f"{rank:03}.mp4"))) == 3
    assert [each.stamp_ns for each in open_recording(tmp_path / "clips" / f"{rank:03}")] == stamps(
        3
    )
    assert len(list(open_recording(tmp_path / "coco"))) == len(first)
    assert not walk([tmp_path], print)


def test_a_picture_finds_its_own_frame(fleet, index, capsys):
    [best] = hits(capsys, index, "--like", fleet / "a/b/night/000.png", "--top", 1)
    assert Path(best["recording"]).name == "night"


@pytest.mark.parametrize("form", ["yolo", "noetic"])
def test_a_cut_bag_has_every_topic_of_its_time(form, tmp_path):
    path = tmp_path / ("drive.bag" if form == "noetic" else "drive")
    write_audited_bag(path, [np.zeros((64, 64, 3), np.uint8)] * 9, {0: [], 2: [], 8: []}, form)
    cut_bag(path, tmp_path / "cut", *stamps(9)[4:7:2])
    with AnyReader([next(tmp_path.glob("cut*"))]) as reader:
        found = [
            (each.topic, reader.deserialize(data, each.msgtype))
            for each, _, data in reader.messages()
        ]
    assert [topic for topic, _ in found].count("/cam/image/compressed") == 3
    assert [each.header.stamp.nanosec for topic, each in found if topic == "/boxes"] == [2 * 10**8]


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_makes_the_same_index(fleet, index, tmp_path):
    pytest.importorskip("ray")
    unshare = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("ip") or subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("needs ip, and leave to make a network namespace")
    given = map(str, ("index", fleet, "--out", tmp_path / "index", *OPTIONS))
    script = Path(__file__).with_name("two_nodes.py")
    done = subprocess.run(
        [*unshare, sys.executable, script, *given],
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "killed a worker" in done.stdout
    assert "3 recordings indexed and 1 left out" in done.stdout
    assert stored(tmp_path / "index") == stored(index)
