"""Questions on published Parquet. Nothing here knows of Spark."""
