"""How well the detector does on labelled drives."""
