"""Scenes built in code."""
