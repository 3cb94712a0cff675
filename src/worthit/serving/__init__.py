"""Loads an exported classifier and predicts with it, without a study or a store."""
