"""An image codec built on Sanger networks."""
