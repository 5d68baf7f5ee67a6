"""`simstudy summarize`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from simstudy.cli.file_options import FILE_TYPES, Several, Sheet
from simstudy.cli.studies import Force
from simstudy.core.errors import InputError
from simstudy.core.files import Writer, write_new_file


def _column(meaning: str, metavar: str = "COLUMN") -> typer.models.OptionInfo:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Columns")


def summarize(
    file: Annotated[Path, typer.Argument(help=f"One row a fit, or a replicate: {FILE_TYPES}.")],
    estimate: Annotated[Several, _column("The estimates. Repeat it for one method a column.")] = None,
    se: Annotated[Several, _column("Their standard errors.")] = None,
    variance: Annotated[Several, _column("Their variances, in place of --se.")] = None,
    lower: Annotated[Several, _column("Lower confidence limits, used before Wald's.")] = None,
    upper: Annotated[Several, _column("Upper confidence limits.")] = None,
    df: Annotated[Several, _column("Degrees of freedom, for t intervals.", "COLUMN|NUMBER")] = None,
    p: Annotated[Several, _column("P-values.")] = None,
    truth: Annotated[Several, _column("The true value; or ESTIMAND=VALUE for each.", "COLUMN|NUMBER")] = None,
    method: Annotated[Several, _column("The methods' names. Repeat it if several columns make one.")] = None,
    replicate: Annotated[str | None, _column("The replicates' labels, which pair the methods.")] = None,
    estimand: Annotated[str | None, _column("The estimands' names, if there are several.")] = None,
    by: Annotated[list[str] | None, _column("A factor of the design. Repeat it for each.")] = None,
    sheet: Sheet = None,
    replicates: Annotated[
        int | None, typer.Option(min=1, help="How many each scenario ran; those with no row are failures.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="METHOD", help="The method that others are compared with.")
    ] = None,
    level: Annotated[float, typer.Option(help="The confidence level.")] = 0.95,
    null: Annotated[
        float | None, typer.Option(help="The value that `rejection` tests. Default: 0, or 1 for a ratio.")
    ] = None,
    mcse: Annotated[
        str, typer.Option(metavar="jackknife|formula", help="formula gives Morris's MCSEs, as in rsimsum.")
    ] = "jackknife",
    measure: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these, which may be such as median_bias.")
    ] = None,
    jackknife: Annotated[bool, typer.Option("--jackknife", help="Short for --mcse jackknife.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write every measure: .csv, .parquet or .dta.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.html, figures and tables here.")
    ] = None,
    force: Force = False,
) -> None:
    """Performance measures for estimates made elsewhere, such as in R or Stata."""
    from simstudy.external import summarizing
    from simstudy.report.terminal import print_headline
    from simstudy.writing import check_suffix, write_table

    if jackknife and mcse != "jackknife":
        raise InputError(f"--jackknife and --mcse {mcse} exclude each other; give one")
    if out:
        check_suffix(out)
    results = summarizing.summarize(
        file,
        estimate=estimate,
        se=se,
        variance=variance,
        lower=lower,
        upper=upper,
        df=df,
        p=p,
        truth=_truths(truth or []),
        method=method,
        replicate=replicate,
        estimand=estimand,
        by=by or (),
        sheet=sheet,
        replicates=replicates,
        reference=reference,
        level=level,
        mcse=mcse,  # type: ignore[arg-type]
        null=null,
        measures=measure or None,
    )
    print_headline(results)

    def write(path: Path, writer: Writer) -> None:
        if path.exists() and path.samefile(file):
            raise InputError(f"{path} is the input file. Choose another name.")
        write_new_file(path, writer, force)

    if out:
        write(out, partial(write_table, results.table()))
        typer.echo(f"Wrote {out}")
    if report:
        from simstudy.report.html import report_files

        for name, writer in report_files(results):
            write(report / name, writer)
        typer.echo(f"Wrote {report / 'report.html'}")


def _truths(given: list[str]) -> list[str] | dict[str, str]:
    """An estimand's name may itself hold `=`, as in `risk[time=1]=0.2`."""
    named = {
        name.strip(): value for name, equals, value in (text.rpartition("=") for text in given) if equals
    }
    if named and len(named) < len(given):
        raise InputError(f"--truth: found {given}; allowed: ESTIMAND=VALUE once for each estimand")
    return named or given
