"""What lies behind `jit`: Numba compiles a kernel to a *binary* once, and later runs only load it.

Importing Numba and waking its own cache would take longer than all the rest of a short command.
"""
