"""Signs the requests of a lent AWS profile again, with credentials that the sandbox never sees."""
