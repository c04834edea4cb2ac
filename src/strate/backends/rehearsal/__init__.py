"""`--local`: a cloud warehouse's names, types and dialect, with the standard statements that DuckDB runs.

Statements are written in the warehouse's dialect like the user's SQL around them, so the connection translates
everything in one place.
"""
