"""Where and how a batch's tasks run."""
