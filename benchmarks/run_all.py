"""Runs every benchmark, or those named, one after another. Each prints Markdown tables."""

import subprocess
import sys
from pathlib import Path

TOPICS = (
    "studies",
    "replicates",
    "scale",
    "solve",
    "estimators",
    "observational",
    "imputation",
    "metrics",
    "learners",
    "boosting",
    "penalties",
    "mechanisms",
    "own_code",
    "reports",
    "cohorts",
)

for topic in sys.argv[1:] or TOPICS:
    print(f"\n## {topic}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{topic}.py")], check=True)
