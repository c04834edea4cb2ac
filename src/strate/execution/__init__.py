"""Executes plans: the scheduler, transactions and the materializations. It emits events and never prints."""
