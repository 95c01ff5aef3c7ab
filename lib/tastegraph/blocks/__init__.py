"""The sparse matrix as a Spark table of blocks, and the products over it."""
