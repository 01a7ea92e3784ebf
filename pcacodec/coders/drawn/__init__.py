"""The drawn coder, for screenshots, diagrams, masks and labels (docs/format/drawn.md)."""
