"""A data file and flags to a study: the guesses, the timeline, and edits to the study."""
