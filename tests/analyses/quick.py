"""What the tests of the analyses share."""

import subprocess
import sys
from pathlib import Path

import simstudy as ss

ANALYSES = Path(__file__).parents[2] / "analyses"


def analyse(out, name, *studies):
    """Runs the script in its quick mode. Gives its folder, and the results of these of its studies."""
    subprocess.run([sys.executable, ANALYSES / f"{name}.py", "--quick", "--out", out], check=True)
    folder = out / "analyses" / name
    committed = ANALYSES.parent / "outputs/analyses" / name
    assert {path.name for path in folder.iterdir()} == {path.name for path in committed.iterdir()}
    return folder, *(ss.open_results(out / study) for study in studies)


def found(results, estimand, method, measure, **at):
    return results.performance.sel({"estimand": estimand, "method": method, "measure": measure} | at)


def agrees(cells, expected):
    return bool((abs(cells.value - expected) < 4 * cells.mcse).all())
