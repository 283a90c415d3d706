"""The models that look at a view, each of which gives its own evidence."""
