"""The package's shape. import-linter holds its layers, in `make lint`."""

import runpy
from graphlib import TopologicalSorter
from pathlib import Path

import grimp


def test_no_modules_import_each_other_even_within_functions_or_for_types():
    graph = grimp.build_graph("simstudy", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_the_stubs_are_current():
    stubs = dict(runpy.run_path(Path(__file__).parents[1] / "tools/write_stubs.py")["stubs"]())
    assert stubs and stubs == {path: path.read_text("utf-8") for path in stubs}, "run `make generated`"
