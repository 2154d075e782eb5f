"""Web pages that show what a model changed."""
