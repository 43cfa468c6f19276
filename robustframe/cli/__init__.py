"""The command line: its commands, its config, and reading people's files."""
