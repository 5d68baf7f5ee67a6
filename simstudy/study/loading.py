"""Reading a study file."""

import tomllib
from pathlib import Path

from simstudy.core.errors import InputError, unknown
from simstudy.study.spec import Study


def load_study(path: str | Path) -> Study:
    path = Path(path)
    if not path.is_file():
        nearby = sorted(file.name for file in path.parent.glob("*.toml"))
        raise InputError(f"in {path.parent.resolve()}: {unknown('study file', path.name, nearby)}")
    try:
        study = Study.from_tables(
            tomllib.loads(path.read_text("utf-8-sig")), path.resolve().parent, path.stem
        )
        study.compile()
        return study
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}" if "\n" not in str(error) else f"{path}:\n{error}") from None
