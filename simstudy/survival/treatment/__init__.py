"""Comparisons of two arms, and estimators of the effect of a treatment that was not randomised."""
