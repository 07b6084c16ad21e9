"""Derivative tables."""
