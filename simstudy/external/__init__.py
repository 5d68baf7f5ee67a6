"""Estimates that were made elsewhere, as results."""
