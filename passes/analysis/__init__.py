"""Facts about a graph that several rules or passes share."""
