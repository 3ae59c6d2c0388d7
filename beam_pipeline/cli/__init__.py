"""The command line: flags, then settings, then one call; and printing."""
