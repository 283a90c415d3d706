"""One HTML file that shows a run frame by frame, and needs nothing else."""
