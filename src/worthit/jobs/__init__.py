"""What a job is, the graph of them, and the two jobs of masked language modelling."""
