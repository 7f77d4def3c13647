"""Robots: their descriptions, and legs that servos turn."""
