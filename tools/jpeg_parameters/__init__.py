"""The trainer of the JPEG coder's built-in parameters."""
