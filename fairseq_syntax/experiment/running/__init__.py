"""What a job is, and the ways to run jobs: on this machine, on a cluster, or printed as a script."""
