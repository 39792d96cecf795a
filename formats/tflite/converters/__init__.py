"""One file for each family of operators. `node.FAMILIES` lists them."""
