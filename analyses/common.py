"""What the analyses share: their options, running a study, and saving figures and tables."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import simstudy as ss
from simstudy.report.tables import Table

ROOT = Path(__file__).resolve().parents[1]


def at_levels(study: ss.Study, **factors: object) -> ss.Study:
    """The study with other levels of these factors. Named levels are kept by listing their names."""
    for name, levels in factors.items():
        if isinstance(named := study.factors.get(name), dict) and isinstance(levels, list):
            factors[name] = {level: named[level] for level in levels}
    return study.replace(factors=study.factors | factors)


def with_methods(study: ss.Study, *names: str) -> ss.Study:
    return study.replace(methods={name: study.methods[name] for name in names})


class Analysis:
    """Figures and tables go to `<out>/analyses/<name>/`, and each study's stored fits to `<out>/<study>/`."""

    def __init__(self, name: str, question: str | None) -> None:
        parser = argparse.ArgumentParser(description=question)
        parser.add_argument("--quick", action="store_true", help="fewer scenarios and replicates")
        parser.add_argument("--out", type=Path, help="default: outputs/, or outputs/quick/ with --quick")
        options = parser.parse_args()
        self.quick: bool = options.quick
        self.out: Path = options.out or ROOT / ("outputs/quick" if self.quick else "outputs")
        self.folder = self.out / "analyses" / name
        self.folder.mkdir(parents=True, exist_ok=True)

    def study(self, name: str, replicates: int, **factors: object) -> ss.Study:
        """`scenarios/<name>.toml`. A quick run has these replicates, and these levels of these factors."""
        study = ss.load_study(ROOT / "scenarios" / f"{name}.toml")
        return at_levels(study, **factors).replace(replicates=replicates) if self.quick else study

    def run(self, study: ss.Study, part: str = "") -> ss.Results:
        """A study that was derived from a file's names the `part` that it is."""
        return ss.run(study, self.folder_of(study, part), report=False)

    def folder_of(self, study: ss.Study, part: str = "") -> Path:
        return self.out / (f"{study.name}_{part}" if part else study.name)

    def save_figure(self, name: str, figure: Figure) -> None:
        ss.plots.save(figure, self.folder / f"{name}.png", dpi=200)
        ss.plots.save(figure, self.folder / f"{name}.pdf")

    def save_table(self, name: str, table: Table) -> None:
        for suffix in ("md", "csv"):
            table.save(self.folder / f"{name}.{suffix}", force=True)
