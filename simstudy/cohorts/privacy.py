"""Which of a validation's files show single patients. They are kept in one subfolder."""

from pathlib import PurePosixPath

from simstudy.core.files import Writer
from simstudy.report.page import writer_of

PRIVATE = "patient-level"

# Curves and nomograms have a point at single patients' predictions or covariates. So do outer knots.
_TABLES = (
    "predictions",
    "schoenfeld",
    "influential",
    "nomogram_points",
    "roc",
    "calibration_curves",
    "baseline_steps",
    "knots",
)
_FIGURES = ("schoenfeld-", "agreement-", "instability", "nomogram-")
_NOTICE = """\
The files in this folder hold values of single patients: their predictions, residuals, row numbers and
extreme covariates. Share them only as you would share the cohort.

report.html here is the full report. The one in the folder above leaves out what shows single patients.
"""


def is_private_figure(stem: str) -> bool:
    return stem.startswith(_FIGURES)


def is_private_table(stem: str) -> bool:
    return stem in _TABLES


def table_file(name: str) -> str:
    return f"{PRIVATE}/{name}.csv" if is_private_table(name) else f"{name}.csv"


def is_private(file: str) -> bool:
    """For a folder of format 1, whose one report was the full one."""
    path = PurePosixPath(file)
    return path.stem in (*_TABLES, "report") or is_private_figure(path.stem)


def notice_file() -> tuple[str, Writer]:
    return f"{PRIVATE}/README.txt", writer_of(_NOTICE.encode())
