"""What a tile gains where it is to be looked at: perceptual colours, steps that vary, and hems."""
