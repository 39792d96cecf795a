"""Runs each level: graphs on NumPy, loop nests on tiles, programs on the simulated NPU."""
