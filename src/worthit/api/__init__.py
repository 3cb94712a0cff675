"""What each command does, and what a Python user calls."""
