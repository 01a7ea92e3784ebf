"""What an image holds: a picture or labels, and over what range."""
