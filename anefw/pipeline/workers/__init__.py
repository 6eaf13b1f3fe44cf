"""Where jobs run: a pool of local processes, or the workers of a Dask cluster."""
