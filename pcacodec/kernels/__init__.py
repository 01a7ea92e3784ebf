"""What compiled code is made of: the jit decorators, vector primitives and the entropy coder."""
