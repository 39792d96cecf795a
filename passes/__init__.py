"""Graph to graph: the rule driver, analyses, the rule families and fusion."""
