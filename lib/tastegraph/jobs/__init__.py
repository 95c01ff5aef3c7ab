"""One module a job: transforms of DataFrames, and a short `run` that names their tables."""
