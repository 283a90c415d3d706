"""The default pipeline beside DETR-R50 as transformers runs it, with the same threads.

scripts/test -s benchmarks/stock_detr.py
"""

import numpy as np
import torch
from scenes import DATA
from sources.boxes.test_detr import DEVIATION, MEAN, exact, original  # noqa: F401

from metatoken_node import Config
from metatoken_node.camera.mosaic import resized
from metatoken_node.recordings import first_images, open_recording
from metatoken_node.tools.bench.stages import WHOLE_FRAME, time_stages
from metatoken_node.tools.bench.timing import time_each

STOCK_SIZE = 1333, 750
"""What the checkpoint's own processor makes of 1280x720."""


def test_ratio(original):  # noqa: F811
    images, config = first_images(open_recording(DATA / "driving" / "jaad-0044"), 50), Config()
    ours_s = np.mean(time_stages(config, None, images).seconds[WHOLE_FRAME])
    torch.set_num_threads(config.model.thread_count)

    @torch.inference_mode()
    def detect(image):
        pixels = (resized(image, *STOCK_SIZE) / np.float32(255) - MEAN) / DEVIATION
        assert original(torch.from_numpy(pixels).permute(2, 0, 1)[None]).logits.shape[1] == 100

    stock_s = np.median(time_each(detect, images[:10], "PyTorch"))
    print(f"\nOurs {ours_s:.3f} s a frame, PyTorch {stock_s:.3f} s: {stock_s / ours_s:.1f} times")
