"""One module for each command. Its function's docstring and signature are its help."""
