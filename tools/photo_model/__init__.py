"""Train a photo model from nothing, as the built-in one was: python -m tools.photo_model"""
