"""Fold pads."""
