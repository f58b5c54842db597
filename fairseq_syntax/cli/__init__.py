"""One file per subcommand: arguments in, one library call out."""
