"""Fold scales and shifts."""
