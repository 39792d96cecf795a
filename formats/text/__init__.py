"""IR text, and the weights file beside it."""
