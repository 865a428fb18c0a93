"""Generating hardware from a frozen network."""
