"""The command line: parses arguments and prints what the jobs return."""
