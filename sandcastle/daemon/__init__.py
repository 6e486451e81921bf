"""Holds the port router, the renewal of lent AWS credentials, and the SSH links so that a command need not
connect afresh. It starts on demand, and killing it loses nothing."""
