"""What an experiment compares: the kinds of system, and how a name such as `sawr-added` chooses one."""
