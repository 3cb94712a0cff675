"""Runs the jobs that the store lacks: order, progress, budget, Dask."""
