"""LightGBM meta-models, and the file that every kind of bundle is kept in."""
