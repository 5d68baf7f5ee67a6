# `make site` gathers the pages and what they link to in build/manual, and builds them with Zensical.
site_name: simstudy
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
theme:
  font: false
  features: [navigation.sections, content.code.copy, search.highlight]
extra_css: [docs/site.css]
markdown_extensions:
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences
nav:
  - Start: README.md
  - Jobs:
      - docs/run-a-study.md
      - docs/size-a-trial.md
      - docs/compare-a-method.md
      - docs/check-a-cohort.md
      - docs/run-on-a-cluster.md
      - docs/prediction-size.md
      - docs/tipping-point.md
  - Examples and findings:
      - docs/designs.md
      - docs/analyses.md
      - docs/analyses-frontiers.md
      - docs/analyses-treatment.md
      - docs/analyses-imputation.md
      - docs/analyses-entry-and-clusters.md
      - docs/analyses-learners.md
  - Stating a study:
      - docs/study-file.md
      - docs/mechanisms.md
      - docs/terms.md
      - docs/estimands.md
      - docs/prediction.md
      - docs/performance.md
      - docs/keys.md
  - Methods:
      - docs/estimators.md
      - docs/penalties.md
      - docs/learners.md
      - docs/metrics.md
      - docs/observational.md
      - docs/treatment.md
      - docs/missing.md
  - Running and output:
      - docs/results.md
      - docs/solve.md
      - docs/clusters.md
      - docs/figures.md
      - docs/reports.md
      - docs/summarize.md
      - docs/cohorts.md
      - docs/files.md
  - Your own code:
      - docs/extending.md
      - docs/own-data.md
      - docs/r.md
      - docs/plug-ins.md
      - docs/api.md
  - The project:
      - docs/limits.md
      - docs/benchmarks.md
      - docs/architecture.md
      - CHANGELOG.md
