"""scikit-learn estimators and scorers, and adapters for other libraries."""
