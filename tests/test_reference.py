"""Every public name and every key is documented, and the examples run."""

import doctest
import inspect
import runpy
from functools import cached_property
from pathlib import Path

import pytest

import simstudy as ss
from simstudy.core.docstrings import entries, sections
from simstudy.core.spec import Spec

REFERENCE = runpy.run_path(Path(__file__).parents[1] / "tools/write_reference.py")
PUBLIC = REFERENCE["public_names"]()


def test_the_reference_pages_are_current():
    pages = REFERENCE["pages"]()
    assert pages == {path: path.read_text("utf-8") for path in pages}, "run `make generated`"


@pytest.mark.parametrize("name", PUBLIC)
def test_each_argument_and_key_is_described(name):
    thing = PUBLIC[name]
    parts = sections(thing.__doc__)
    assert parts[""]
    if isinstance(thing, type) and issubclass(thing, Spec):
        assert all(field.description for field in thing.model_fields.values())
        assert all(key in thing.__doc__ for key in thing.model_fields)
    elif inspect.isfunction(thing) or "Parameters" in parts:
        described = {
            key.strip(" *") for keys in entries(parts.get("Parameters", "")) for key in keys.split(",")
        }
        named = [p.name for p in inspect.signature(thing).parameters.values() if p.kind != p.VAR_KEYWORD]
        assert described >= set(named)


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if ">>>" in thing.__doc__])
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"ss": ss}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if inspect.isclass(thing)])
def test_each_public_method_is_described_by_its_class_or_a_parent(name):
    ours = [base for base in PUBLIC[name].__mro__ if base.__module__.startswith("simstudy")]
    for base in ours:
        for member, value in vars(base).items():
            is_method = inspect.isfunction(value) or isinstance(
                value, property | cached_property | classmethod
            )
            if is_method and not member.startswith(("_", "model_", "set_")):
                assert any(
                    vars(parent)[member].__doc__ for parent in base.__mro__ if member in vars(parent)
                ), member
