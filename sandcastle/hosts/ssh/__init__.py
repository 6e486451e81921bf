"""A machine that is reached over SSH: the user's own, or an EC2 instance."""
