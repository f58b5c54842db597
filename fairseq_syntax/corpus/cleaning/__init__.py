"""Which pairs are trained on, which are held out, and how many of each there are."""
