"""Rows to histories, splits, corpora and presets."""
