"""npuc: a neural-network compiler on xDSL."""
