"""A system as it is trained with one seed and one trial: a class for each kind, and one for ensembles."""
