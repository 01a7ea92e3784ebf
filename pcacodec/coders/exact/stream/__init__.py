"""Numbers to and from the entropy coder."""
