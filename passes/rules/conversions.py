"""Merge casts."""
