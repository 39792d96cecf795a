"""The proof that every read finds its elements. A compile that verifies nothing never loads it."""
