"""From the files in INPUT to validated DataFrames whose ids agree."""
