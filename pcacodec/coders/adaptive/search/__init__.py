"""What only the encoder needs: the choice of channel masks, splits, networks and outputs."""
