"""What a job is, the graph of them, and the two jobs of language modelling."""
