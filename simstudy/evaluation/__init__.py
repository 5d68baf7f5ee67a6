"""Judging fitted models on subjects, and internal validation. Studies and `validate` both call it."""
