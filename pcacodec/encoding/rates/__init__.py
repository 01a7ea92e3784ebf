"""From a rate that was asked for to the step that gives it."""
