"""What each photo format holds besides its pixels, and how it shows that it is whole."""
