"""Enzyme's logs, and the real Enzyme."""
