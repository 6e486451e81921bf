"""The laptop's copy of the audit log, its verification, and reports made from it."""
