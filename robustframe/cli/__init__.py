"""The command line: its commands, its config, and the process around them."""
