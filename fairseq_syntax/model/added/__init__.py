"""In the added form, a method adds to the plain model through gates that start shut, so it begins as that model."""
