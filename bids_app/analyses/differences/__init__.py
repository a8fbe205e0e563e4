"""Which connections and networks differ with the target."""
