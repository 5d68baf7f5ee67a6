"""Survival trees, forests and boosting."""
