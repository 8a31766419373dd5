"""The CPU back end: compiled kernels, their instruction set and their threads."""
