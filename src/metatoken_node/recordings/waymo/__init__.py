"""The Waymo Open Dataset, read without TensorFlow."""

import re
from pathlib import Path


def is_tfrecord(path: Path) -> bool:
    return bool(re.search(r"\.tfrecords?(-\d+-of-\d+)?$", path.name.lower())) and not path.is_dir()


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" and not path.is_dir()
