"""One file for each stage. Each has a function that gives the stage's jobs, and says where their results lie."""
