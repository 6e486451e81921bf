"""What a request to AWS would do, and whether a lent profile may do it."""
