"""One training loop for every model, with its objectives, data and recipes."""
