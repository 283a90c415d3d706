from metatoken_node.live.newest import NewestFrames


def test_the_newest_frame_wins():
    frames = NewestFrames()
    for index in range(5):
        frames.put("front", index)
    assert frames.take() == {"front": 4}


def test_a_fast_camera_does_not_starve_a_slow_one():
    frames, served = NewestFrames(), []
    for _ in range(6):
        for camera in ["fast"] * 10 + ["slow", "fast"]:
            frames.put(camera, None)
        served += frames.take()
    assert served == ["fast", "slow"] * 3


def test_closing_ends_the_wait():
    frames = NewestFrames()
    frames.close()
    assert frames.take() == {}


def test_a_batch_takes_those_that_waited_longest():
    frames = NewestFrames()
    for camera in ("left", "front", "rear", "left"):
        frames.put(camera, None)
    assert [list(frames.take(2)) for _ in range(2)] == [["left", "front"], ["rear"]]
