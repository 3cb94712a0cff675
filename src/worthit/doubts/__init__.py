"""Checks for what would make an answer wrong, where the right reading cannot be known."""
