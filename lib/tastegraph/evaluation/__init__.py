"""Hiding part of a log, and scoring models on that part."""
