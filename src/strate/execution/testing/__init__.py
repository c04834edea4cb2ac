"""Data tests, unit tests and source freshness."""
