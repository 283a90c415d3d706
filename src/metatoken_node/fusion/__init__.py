"""From the sources' evidence and the time to verdicts."""
