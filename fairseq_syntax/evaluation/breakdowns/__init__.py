"""Where the differences arise: by the length of the source, and by its tree."""
