"""Files, documents and signals."""
