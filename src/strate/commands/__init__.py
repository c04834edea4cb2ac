"""A module for each command. It reads its options, has the work done, and reports."""
