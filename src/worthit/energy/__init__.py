"""The meter, and energy to carbon."""
