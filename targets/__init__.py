"""The machine description, its presets, and the cost of an instruction."""
