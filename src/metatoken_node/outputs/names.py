"""What our files are called, in a folder of results, an index and a folder of clips."""

DETECTIONS = "detections.jsonl"
REPORT = "report.html"
VIDEO = "annotated.mp4"
OBSERVATIONS = "observations.jsonl"
BAG = "bag"
LAYOUT = "foxglove-layout.json"
REFILTERED = "refiltered-observations.jsonl"
"""What a refilter judged. It has another name than the models' own, which it may never replace."""
OF_REFILTER = (DETECTIONS, REPORT, REFILTERED)
OF_REPLAY = (DETECTIONS, REPORT, VIDEO, OBSERVATIONS, BAG, LAYOUT)
DISAGREEMENTS, EVENTS, SUMMARY = "disagreements.jsonl", "events.jsonl", "summary.json"
OF_AUDIT = (DISAGREEMENTS, EVENTS, SUMMARY, REPORT)
MANIFEST, CLIPS = "metatoken-index.json", "metatoken-clips.json"
