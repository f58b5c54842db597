"""The settings of each training: the config files, what the user set or swept, and what those resolve to."""
