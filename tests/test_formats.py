"""Folders written in each format of the store open whole. Their files are never made again.

Each has the store, and the files that were written from it by the release that made it.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import simstudy as ss
from simstudy.engine.store import FORMAT
from simstudy.writing import write_table


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_folder_opens_whole(number, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "formats" / str(number), tmp_path / "then")
    results = ss.open_results(folder)
    results.export(tmp_path / "fits.csv")
    write_table(results.table(), tmp_path / "performance.csv")
    write_table(results.failures(), tmp_path / "failures.csv")
    for name in ("fits.csv", "performance.csv", "failures.csv"):
        then = pd.read_csv(folder / name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name)[list(then)], then, rtol=1e-9, atol=1e-7)
    assert results.estimates.status.max() > 0 and results.outline.labels == {"aj": "Aalen-Johansen"}
    ss.write_report(results, tmp_path / "report.html")
    assert "Aalen-Johansen" in (tmp_path / "report.html").read_text("utf-8")


def test_results_of_format_1_gain_their_scales_and_stay_whole_beside_a_later_run(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path / "then")
    before = ss.open_results(folder)
    table = before.table()
    assert before.notes("hr", "bias")[0] == "Values are on the log scale."
    for file in folder.glob("*.csv"):
        file.unlink()
    later = ss.run(ss.Study(**before.outline.study), folder, workers=1, report=False, progress=False)
    assert later.outline.performance.mcse == "jackknife"
    pd.testing.assert_frame_equal(ss.open_results(folder, earlier=1).table(), table)
    # The same seeds give the same data. Only a fixed test sample is drawn from another stream.
    same = table.estimand != "prediction"
    pd.testing.assert_series_equal(later.table().value[same], table.value[same], rtol=1e-6)
