"""The blend on arrays: its sources, features and training. Nothing here knows of Spark."""
