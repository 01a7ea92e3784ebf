"""Measuring size and error, beside other codecs."""
