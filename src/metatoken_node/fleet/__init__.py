"""An index of many recordings, and searching it."""
