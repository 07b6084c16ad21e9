"""Calls, memory and activity."""
