"""Runs blocks of replicates on Dask and stores them. It imports only `core`, so it knows no survival."""
