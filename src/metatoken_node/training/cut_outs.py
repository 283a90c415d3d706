"""People cut out of labelled photos, to be pasted into drives."""

from collections.abc import Sequence

import cv2
import numpy as np

from metatoken_node.camera.labels import Label
from metatoken_node.camera.mosaic import resized
from metatoken_node.recordings.coco import CocoEntry
from metatoken_node.types import Box, Pixels

_SHORTEST_PX, _TALLEST_PX = 70, 256


def cut_outs(photos: Sequence[CocoEntry]) -> list[Pixels]:
    """As RGBA, shortest first. Only those whose outline looks like that of a whole person."""
    found = (
        _cut_out(photo.read(), each.box)
        for photo in photos
        for each in photo.labels or ()
        if _stands(photo, each)
    )
    return sorted(filter(_is_whole, found), key=len)


def _stands(photo: CocoEntry, label: Label) -> bool:
    """Upright, of some size, and neither cut off by the photo's edge nor behind another person."""
    box = label.box
    return (
        label.is_pedestrian
        and box.height >= max(2 * box.width, _SHORTEST_PX)
        and 2 < box.top < box.bottom < photo.record.height - 2
        and sum(box.overlap(other.box) for other in photo.labels or ()) < 1.2 * box.area
    )


def _cut_out(image: Pixels, box: Box) -> Pixels:
    """The labels have no masks, so GrabCut finds the outline."""
    height = min(round(box.height), _TALLEST_PX)
    scale = height / box.height
    margin, width = height // 8, max(round(box.width * scale), 4)
    shift = np.array([[1, 0, margin - box.left * scale], [0, 1, margin - box.top * scale]])
    small = resized(image, round(image.shape[1] * scale), round(image.shape[0] * scale))
    size = width + 2 * margin, height + 2 * margin
    piece = cv2.warpAffine(small, shift, size, borderMode=cv2.BORDER_REPLICATE)
    mask = np.full(piece.shape[:2], cv2.GC_BGD, np.uint8)
    inside = mask[margin:-margin, margin:-margin]
    inside[:] = cv2.GC_PR_FGD
    inside[margin : -3 * margin, width * 2 // 5 : width * 3 // 5 + 1] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    models = np.zeros((2, 1, 65))
    cv2.grabCut(piece, mask, (0, 0, 0, 0), models[0], models[1], 2, cv2.GC_INIT_WITH_MASK)
    opacity = np.isin(inside, (cv2.GC_FGD, cv2.GC_PR_FGD)) * np.uint8(255)
    return np.dstack([piece[margin:-margin, margin:-margin], cv2.blur(opacity, (2, 2))])


def _is_whole(cut_out: Pixels) -> bool:
    """GrabCut often loses the head or the legs, or keeps the wall behind."""
    is_kept = cut_out[..., 3] > 127
    head, *_, feet = (each.mean() for each in np.array_split(is_kept, 10))
    is_wide_enough = is_kept.any(axis=0).mean() > 0.8
    return bool(
        0.08 < head < 0.6 and 0.08 < feet < 0.6 and 0.3 < is_kept.mean() < 0.68 and is_wide_enough
    )
