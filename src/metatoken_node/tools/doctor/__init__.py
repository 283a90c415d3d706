"""Whether a board can run the node, and what to fix."""
