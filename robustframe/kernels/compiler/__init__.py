"""Compiles the kernels to object files, with numba and no C compiler.

It teaches numba new types and cuts out its back end, so it only ever runs in a process of its own:
`python robustframe/kernels/compiler FOLDER`.
"""
