"""The statistical forest-to-string system of Mi et al. 2008, run by a Travatar that the user has installed."""
