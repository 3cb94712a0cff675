"""A study to its jobs, and which classifier serves which period."""
