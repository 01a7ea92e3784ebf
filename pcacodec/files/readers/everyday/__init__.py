"""The formats of photos, drawings and animations."""
