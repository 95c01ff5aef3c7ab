"""The HTML page of a run: its facts, its charts, and the template that lays them out."""
