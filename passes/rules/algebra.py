"""Simplify arithmetic."""
