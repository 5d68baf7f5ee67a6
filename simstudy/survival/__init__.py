"""Survival estimators on arrays. Nothing here knows of studies, Dask or xarray."""
