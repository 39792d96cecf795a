"""Chooses which stages share a loop nest, their tiles, and which tensors stay on the chip."""
