"""Importing clips, grounds, markers and robots, and exporting the result."""
