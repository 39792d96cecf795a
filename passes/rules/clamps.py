"""Merge, drop and move clamps."""
