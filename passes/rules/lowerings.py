"""Lower ops on request."""
