"""What `simstudy check` and `simstudy replay` print."""

import pandas as pd

from simstudy.core.prose import counted
from simstudy.performance.notes import Notes
from simstudy.report.numbers import plain
from simstudy.report.terminal import MOST_ROWS, print_failures, print_notes, print_table
from simstudy.study.checking import Checked
from simstudy.study.replaying import Replayed


def print_check(checked: Checked, workers: int) -> None:
    outline, table = checked.outline, checked.scenarios().drop(columns="value_note")
    table = table.dropna(axis="columns", how="all")
    estimands, methods = ", ".join(outline.estimands), ", ".join(outline.methods)
    print(f"{counted(len(table), 'scenario')}; estimands {estimands}; methods {methods}")
    shown = {name: _texts(table[name]) for name in table if name not in outline.factors}
    constant = [name for name, cells in shown.items() if len(set(cells)) == 1]
    print_table(
        "Truths, solved scales, rates at the horizon and large-sample limits: in every scenario",
        {"": constant},
        {"value": [shown.pop(name)[0] for name in constant]},
    )
    print_table(
        "By scenario",
        {name: list(map(str, table[name][:MOST_ROWS])) for name in outline.factors},
        {name.replace("[", "\n[", 1).replace(" of ", " of\n", 1): v[:MOST_ROWS] for name, v in shown.items()},
    )
    if len(table) > MOST_ROWS:
        print(f"These are the first {MOST_ROWS} scenarios; --table FILE.csv writes them all.")
    if any(name.startswith("follow_up_") for name in table):
        print("\nRates and counts named follow_up are over all follow-up, and the others up to the horizon.")
    if sentences := Notes(outline, {}).on_study():
        print()
        print_notes(sentences)
    pilot = checked.pilot.outline.scenarios
    print_table(
        f"Replicates needed, at the worst method of a pilot of {sum(found.replicates for found in pilot):,} "
        f"replicates in {len(pilot)} scenarios",
        {name: _texts(checked.needs[name]) for name in ("estimand", "measure")},
        {name.replace("_", " "): _texts(checked.needs[name], 2) for name in checked.needs.columns[2:]},
    )
    print_failures(checked.pilot)
    print_notes(Notes(checked.pilot.outline, checked.pilot.summaries.usage).on_methods())
    costs = ", ".join(f"{name} {plain(1000 * seconds, 2)} ms" for name, seconds in checked.seconds.items())
    print(f"\nA replicate takes: {costs}.")
    print(
        f"Time for the study: about {_duration(checked.core_seconds / workers)} on {workers} workers, "
        "plus start-up."
    )


def print_replay(replayed: Replayed) -> None:
    fits = replayed.fits.loc[:, "estimand":].dropna(axis="columns", how="all")
    numbers = {name: _texts(fits[name], 8) for name in fits.columns[2:-2]}
    print_table("Fits", {name: _texts(fits[name]) for name in ("estimand", "method")}, numbers)
    for fit in fits.itertuples():
        for text in filter(None, (fit.message, fit.warnings)):
            print(f"{fit.method} for {fit.estimand}: {text}")
    for method, trace in replayed.tracebacks.items():
        print(f"\n{method}:\n{trace}")
    for note in replayed.notes:
        print(note)


def _texts(column: pd.Series, digits: int = 4) -> list[str]:
    return [plain(value, digits) if isinstance(value, float) else str(value) for value in column]


def _duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds > 5400 else ("min", 60) if seconds > 90 else ("s", 1)
    return f"{plain(seconds / size, 2)} {unit}"
