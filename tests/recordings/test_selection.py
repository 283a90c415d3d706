from datetime import timedelta
from pathlib import Path

import av
import numpy as np
import pytest

from metatoken_node import MetaTokenError
from metatoken_node.recordings import Frame, Recording, Selection, open_recording, video

TEN_HZ = range(5000, 6000, 100)


class Timeline(Recording):
    def __init__(self, stamps_ms):
        super().__init__(Path("drive"))
        self.stamps_ms = stamps_ms

    def __iter__(self):
        return (Frame(ms * 10**6, lambda: pytest.fail("decoded")) for ms in self.stamps_ms)


@pytest.mark.parametrize(
    ("stamps_ms", "selection", "numbers"),
    [
        (TEN_HZ, Selection(2, 5), [2, 3, 4]),
        (TEN_HZ, Selection(timedelta(seconds=0.7)), [7, 8, 9]),
        (TEN_HZ, Selection(1, timedelta(seconds=0.25)), [1, 2]),
        ([5000, 5100, 0, 5300, 5400, 5500], Selection(timedelta(seconds=0.4)), [4, 5]),
        ([5000, 0, 0, 5300, 5400, 5500], Selection(timedelta(seconds=0.4)), [4, 5]),
        ([5000, 5200, 5100, 5300, 5400, 5500], Selection(timedelta(seconds=0.4)), [4, 5]),
        ([5000, 99000, 5200, 5300, 5400, 5500], Selection(timedelta(seconds=0.4)), [4, 5]),
        ([5000, 5100, 100, 200, 300, 400], Selection(timedelta(seconds=0.3)), [4, 5]),
        ([5000, 5100, 9000, 9100], Selection(timedelta(seconds=4)), [2, 3]),
        (TEN_HZ, Selection(live_rate_hz=4), [0, 2, 5, 7, 9]),
        (TEN_HZ, Selection(live_rate_hz=30), list(range(10))),
        ([0, 99, 201, 300, 399], Selection(live_rate_hz=10), list(range(5))),
        ([0, 100, 200, 9000, 9100, 9200], Selection(live_rate_hz=1), [0, 2, 3, 5]),
        ([900, 1000, 1100, 0, 100, 200], Selection(live_rate_hz=1), [0, 2, 3, 5]),
    ],
)
def test_frames_keep_their_numbers_and_the_newest_wins(stamps_ms, selection, numbers):
    assert [number for number, _ in selection.frames(Timeline(stamps_ms))] == numbers


@pytest.mark.parametrize(
    ("stamps_ms", "selection", "cause"),
    [
        ([], Selection(), "no whole frame"),
        (TEN_HZ, Selection(10), "10 frames over 0.9 s"),
        (TEN_HZ, Selection(5, 3), "between"),
    ],
)
def test_an_empty_selection_says_why(stamps_ms, selection, cause):
    with pytest.raises(MetaTokenError, match=cause):
        list(selection.frames(Timeline(stamps_ms)))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "bframes=3"),
        ("a.ts", "bframes=0"),
        ("a.mkv", "bframes=3:open-gop=1"),
        ("a.h264", ""),
    ],
)
def test_a_video_is_not_decoded_before_the_start_and_gives_the_same_frames(
    name, options, streets, tmp_path, monkeypatch
):
    with av.open(tmp_path / name, "w") as container:
        settings = {"x264-params": f"keyint=10:scenecut=0:{options}".rstrip(":")}
        stream = container.add_stream("libx264", 10, settings, width=160, height=128)
        for step in range(60):
            picture = np.ascontiguousarray(streets[0][:128, step : step + 160])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    recording = open_recording(tmp_path / name)
    whole = [(at, each.stamp_ns, each.read().tobytes()) for at, each in enumerate(recording)]
    decode, decoded = video.pictures, []
    monkeypatch.setattr(
        video, "pictures", lambda all: decode(decoded.append(1) or each for each in all)
    )
    for start, first in ((9, 9), (timedelta(seconds=2), 20), (59, 59), (40, 40)):
        decoded.clear()
        chosen = Selection(start).frames(recording)
        found = [(at, each.stamp_ns, each.read().tobytes()) for at, each in chosen]
        if name == "a.h264" and first == 20:  # A raw stream has no times of its own.
            first = found[0][0]
        assert found == whole[first:]
    assert len(decoded) <= (21 if name in ("a.mp4", "a.ts") else 61)
    assert not recording.damage
