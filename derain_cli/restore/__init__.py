"""Running a model on arrays, photos, videos and folders."""
