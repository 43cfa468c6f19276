"""Compiled loops: arrays and group offsets in, arrays out.

A function marked `@kernel` is called from Python with a whole batch of groups. One marked `@routine`
is a step that kernels share. All are serial, release the GIL and allocate nothing.

`compiler` turns each module of this package into machine code, and `native` loads and calls that code.
"""
