"""Is an update worth it? Verdicts, the advice, and what drifted."""
