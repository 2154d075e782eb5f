"""Rain and snow synthesis."""
