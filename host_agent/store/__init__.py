"""What a host keeps for each sandbox, and how much of the host it uses."""
