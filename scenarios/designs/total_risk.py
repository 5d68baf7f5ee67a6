"""The metric of total_risk.toml."""

import simstudy as ss


def above_one(scores: ss.metrics.Scores) -> float:
    total = scores.risks_by_cause.sum(axis=1)
    return (total > 1 + 1e-9).mean()  # a sum of exactly 1 may be rounded up
