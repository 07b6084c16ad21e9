"""Reads an error that Enzyme printed, and explains it."""
