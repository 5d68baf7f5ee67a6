PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin
PEERS = benchmarks/.peers

.PHONY: run test test-slow lint site generated benchmarks peers

run: .venv/installed
	$(BIN)/simstudy run scenarios/when_competing_risks_matter.toml

test: .venv/installed-dev
	$(BIN)/pytest -n auto -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -n auto -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

site: .venv/installed-docs
	rm -rf build/manual
	mkdir -p build/manual/outputs
	cp -R README.md CHANGELOG.md docs scenarios build/manual
	cp -R outputs/analyses build/manual/outputs
	$(BIN)/zensical build --clean --strict
	@echo "To read and search it: $(BIN)/python -m http.server --bind 127.0.0.1 --directory build/site"

generated: .venv/installed
	$(BIN)/python tools/write_stubs.py
	$(BIN)/python tools/write_reference.py

benchmarks: .venv/installed-dev peers
	$(BIN)/python benchmarks/run_all.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@ .venv/installed

.venv/installed-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	touch $@ .venv/installed

# The peers need other versions of Python and numba than ours, and most are GPL. hazardous is at its
# fastest on that scikit-learn.
peers: | $(PEERS)/r $(PEERS)/python

$(PEERS)/r:
	micromamba create -y -p $(CURDIR)/$@ -c conda-forge r-base=4.5 r-survival r-cmprsk r-riskregression \
		r-pec r-geepack r-mets r-simdesign r-jsonlite r-matchit r-mice r-glmnet

$(PEERS)/python:
	micromamba create -y -p $(CURDIR)/$@ -c conda-forge python=3.13 pip
	$@/bin/python -m pip install pycmprsk survival comprisk hazardous scikit-learn==1.7.2
