"""What `sc run --script` needs of the host: the script and the AWS SDK, mounted read-only."""
