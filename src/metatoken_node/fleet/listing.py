"""Hits as records, a table, CSV and a page."""

import base64
import csv
import html
import shlex
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np

from metatoken_node.fleet.events import Hit
from metatoken_node.fleet.index import Index
from metatoken_node.system.files import as_text

Record = Mapping[str, Any]
_FIELDS = "recording topic frame first_frame last_frame start_ns end_ns start_s end_s score"
_MOST_PICTURES = 8
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
<style>
body {{ margin: 20px; background: #12161c; color: #e6e9ee; font: 14px/1.4 system-ui, sans-serif; }}
main, .frames {{ display: grid; gap: 12px;
  grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)); }}
details {{ padding: 8px; border-radius: 5px; background: #1d232c; overflow-wrap: anywhere; }}
details[open] {{ grid-column: 1 / -1; }}
summary {{ display: block; max-width: 768px; cursor: pointer; }}
img {{ display: block; width: 100%; }}
figure {{ margin: 0; }}
</style>
<h1>{title}</h1>
<p>{count}</p>
<main>
{hits}
</main>
"""


def record(index: Index, hit: Hit) -> dict[str, Any]:
    source, ends = index.source(hit.best), [hit.first, hit.last]
    values = (
        as_text(source.path),
        source.topic,
        *index.frames[[hit.best, *ends]].tolist(),
        *index.stamps_ns[ends].tolist(),
        *index.times_s[ends].round(2).tolist(),
        round(hit.score, 4),
    )
    return dict(zip(_FIELDS.split(), values, strict=True))


def table(records: Sequence[Record]) -> str:
    lines = [
        f"{rank:4}  {each['score']:5.3f}  {each['frame']:7}  {_span(each):>18}  {each['recording']}"
        for rank, each in enumerate(records, 1)
    ]
    heading = f"rank  score    frame  {'time':>18}  recording"
    return "\n".join([heading, *lines]) if lines else "No hits."


def write_csv(records: Sequence[Record], file: IO[str]) -> None:
    """A recording's path starts with a slash, and so is no formula; a topic is made to."""
    writer = csv.DictWriter(file, _FIELDS.split())
    writer.writeheader()
    for each in records:
        is_plain = not each["topic"] or each["topic"][0].isalnum() or each["topic"][0] == "/"
        writer.writerow(each if is_plain else {**each, "topic": f"/{each['topic']}"})


def page(index: Index, title: str, hits: Sequence[Hit], records: Sequence[Record]) -> str:
    cards = (
        _card(index, *each) for each in zip(range(1, len(hits) + 1), hits, records, strict=True)
    )
    count = f"Hits: {len(hits)}, the best first. Click one to open it."
    return _PAGE.format(title=html.escape(as_text(title)), count=count, hits="\n".join(cards))


def _card(index: Index, rank: int, hit: Hit, record: Record) -> str:
    rows = np.unique(np.linspace(hit.first, hit.last, _MOST_PICTURES).round().astype(int))
    figures = "".join(
        f"<figure>{_image(index, row)}<figcaption>{index.times_s[row]:.1f} s</figcaption></figure>"
        for row in (rows if len(rows) > 1 else ())
    )
    words = ["metatoken", "replay", record["recording"], "--start", str(record["first_frame"])]
    words += ["--end", str(record["last_frame"] + 1), "--out", f"hit-{rank}"]
    words += ["--topic", record["topic"]] if record["topic"] else []
    name = html.escape(record["recording"].rpartition("/")[2])
    return (
        f"<details><summary>{_image(index, hit.best)}<b>{rank}. {record['score']:.2f}</b> "
        f"{name}, {_span(record)}</summary><p><code>{html.escape(shlex.join(words))}</code></p>"
        f'<div class="frames">{figures}</div></details>'
    )


def _image(index: Index, row: int) -> str:
    data = base64.b64encode(index.jpeg(row)).decode()
    return f'<img alt="Frame {index.frames[row]}" src="data:image/jpeg;base64,{data}">'


def _span(record: Record) -> str:
    return f"{record['start_s']:.1f} to {record['end_s']:.1f} s"
