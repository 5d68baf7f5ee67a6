"""Reading a study file."""

import tomllib
from pathlib import Path
from typing import cast

from simstudy.core.errors import InputError, unknown
from simstudy.study.compiled import Compiled
from simstudy.study.spec import Study


def load_study(path: str | Path) -> Study:
    """Reads a study file, and checks every scenario.

    Parameters
    ----------
    path
        A TOML file. The files that it names are relative to it.

    Returns
    -------
    Study
    """
    return study_of(_compile_file(path))


def study_of(compiled: Compiled) -> Study:
    """Whatever is compiled here was made as a `Study`."""
    return cast(Study, compiled.study)


def compiled_from(study: Study | str | Path, replicates: int | None = None) -> Compiled:
    """Reading a file compiles it, to find its mistakes, so that is not done again."""
    if replicates is not None:
        study = (study if isinstance(study, Study) else load_study(study)).replace(replicates=replicates)
    return study.compile() if isinstance(study, Study) else _compile_file(study)


def _compile_file(path: str | Path) -> Compiled:
    path = Path(path)
    if not path.is_file():
        nearby = sorted(file.name for file in path.parent.glob("*.toml"))
        raise InputError(f"in {path.parent.resolve()}: {unknown('study file', path.name, nearby)}")
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        return Study.from_tables(tables, path.resolve().parent, path.stem).compile()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}" if "\n" not in str(error) else f"{path}:\n{error}") from None
