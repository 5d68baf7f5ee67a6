"""What the commands print."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence

from simstudy.core.outline import levels_text
from simstudy.performance.notes import Notes
from simstudy.performance.results import Results
from simstudy.performance.summaries import STATUSES
from simstudy.report.main_measures import main_measures
from simstudy.report.numbers import plain, with_mcse

MOST_ROWS = 24


def print_headline(results: Results) -> None:
    """For each estimand, a row a scenario with its main measures by method; then the failures."""
    outline, measures = results.outline, results.summaries.measures
    notes = Notes(outline, results.summaries.usage)
    shown = measures[(measures["_scenario"] < MOST_ROWS) & (measures["n_used"] > 0)]
    levels = {
        name: [str(found.levels[name]) for found in outline.scenarios[:MOST_ROWS]] for name in outline.factors
    }
    for estimand, rows in shown.groupby("estimand", sort=False):
        scenarios = outline.scenarios[:MOST_ROWS]
        keys = dict(levels)
        if len({scenario.replicates for scenario in outline.scenarios}) > 1:
            keys["replicates"] = [str(scenario.replicates) for scenario in scenarios]
        truths = [scenario.truths.get(estimand) for scenario in scenarios]
        if outline.estimands[estimand] == "test":
            keys["null"] = [{"size": "true", "power": "false"}.get(t.note, "") if t else "" for t in truths]
            places = list(rows[["_scenario", "estimand", "method"]].itertuples(index=False, name=None))
            if all(notes.rates_at(places)):
                keys["which is"] = [truth.note if truth else "" for truth in truths]
            if "which is" in keys or not any(keys["null"]):
                del keys["null"]
        elif rows["truth"].notna().any():
            by_scenario = rows.groupby("_scenario")["truth"].mean().reindex(range(len(scenarios)))
            keys["truth"] = [plain(value) for value in by_scenario]
        columns, main = {}, main_measures(outline, estimand, list(rows["measure"].unique()))
        for name in main:
            for method, found in rows[rows["measure"] == name].groupby("method", sort=False):
                cells = dict(
                    zip(
                        found["_scenario"],
                        map(with_mcse, found["value"], found["mcse"], strict=True),
                        strict=True,
                    )
                )
                columns[f"{name}\n{method}"] = [cells.get(index, "") for index in range(len(scenarios))]
        print_table(f"{estimand}: value (MCSE)", keys, columns)
        of_main = (measures["estimand"] == estimand) & measures["measure"].isin(main)
        print_notes(notes.on_rows(measures[of_main & (measures["_scenario"] < MOST_ROWS)]))
    if len(outline.scenarios) > MOST_ROWS:
        print(f"\nThese are the first {MOST_ROWS} of {len(outline.scenarios):,} scenarios.")
    print_failures(results)


def print_failures(results: Results) -> None:
    _, counts, messages, _, unreported = results.summaries
    totals = counts.groupby("method", sort=False)[STATUSES].sum()
    failed = totals[totals[STATUSES[1:]].sum(axis=1) > 0]
    print(
        f"\nFailures: {failed[STATUSES[1:]].to_numpy().sum() or 'none'} of {totals.to_numpy().sum():,} fits."
    )
    for method, row in failed.iterrows():
        listed = ", ".join(f"{row[status]:,} {status}" for status in STATUSES[1:] if row[status])
        print(f"  {method}: {listed}, of {row.sum():,}")
        for _, first in (
            messages[(messages["method"] == method) & (messages["status"] != "warning")].head(1).iterrows()
        ):
            place = levels_text(results.outline.scenarios[first["_scenario"]].levels)
            print(
                f"    first{f' at {place}' if place else ''}, replicate {first['replicate']}: "
                f"{first['message']}"
            )
    for method, warned in messages[messages["status"] == "warning"].groupby("method", sort=False):
        print(
            f"Warnings: {warned['count'].sum():,} fits of {method}, such as "
            f"{warned['message'].iloc[0].splitlines()[0]}"
        )
    left_out: dict[tuple[str, str], int] = Counter()
    for index, estimand, method in unreported:
        left_out[estimand, method] += results.outline.scenarios[index].replicates
    for (estimand, method), count in left_out.items():
        print(f"  {method} never returned {estimand}, so those {count:,} fits are not counted")
    for name in [method for method in results.outline.methods if method not in totals.index]:
        print(f"Method {name} reported no estimand.")
    for name in [
        estimand for estimand in results.outline.estimands if not (counts["estimand"] == estimand).any()
    ]:
        print(f"No method reported the estimand {name}.")


def print_notes(sentences: list[str]) -> None:
    for sentence in sentences:
        print(
            textwrap.fill(
                sentence,
                shutil.get_terminal_size((120, 0)).columns,
                subsequent_indent="  ",
                break_on_hyphens=False,
            )
        )


def print_table(title: str, keys: dict[str, list[str]], columns: dict[str, list[str]]) -> None:
    """Columns that do not fit the terminal go on below, beside the same keys, so that no number is cut."""
    if not any(columns.values()):
        return
    depth = max(name.count("\n") for name in (*keys, *columns)) + 1

    def laid_out(name: str, cells: Sequence[str]) -> list[str]:
        lines = [*[""] * (depth - 1 - name.count("\n")), *name.split("\n")]
        width = max(map(len, [*lines, *cells]))
        return [text.rjust(width) for text in (*lines, "-" * width, *cells)]

    left = [laid_out(*item) for item in keys.items()]
    room = shutil.get_terminal_size((120, 0)).columns
    pages: list[list[list[str]]] = [[]]
    for column in (laid_out(*item) for item in columns.items()):
        if pages[-1] and len("  ".join(found[0] for found in (*left, *pages[-1], column))) > room:
            pages.append([])
        pages[-1].append(column)
    texts = ["\n".join(map("  ".join, zip(*left, *page, strict=True))) for page in pages]
    print(f"\n{title}\n" + "\n\n".join(texts))
