"""Parallel execution on threads or on Dask. Dask is optional and is imported only on demand."""
