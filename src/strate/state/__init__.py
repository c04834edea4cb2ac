"""What strate keeps in the warehouse and reads from it: the ledger, locks and fingerprints."""
