"""Markova over HTTP."""
