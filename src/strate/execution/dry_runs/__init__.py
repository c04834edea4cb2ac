"""Keeps --empty, --sample and the commands that only look from costing rows, then or later."""
