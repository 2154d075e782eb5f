"""Reading and writing images, videos and pair folders."""
