"""What is known about each model without importing torch."""
