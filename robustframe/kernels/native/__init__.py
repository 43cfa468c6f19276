"""The kernels' machine code at run time: which file holds it, how it is loaded, and how it is called."""
