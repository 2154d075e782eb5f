"""Torch modules, and their weights files."""
