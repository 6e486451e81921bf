"""The host's side of the guest: its link, processes and files. Every reply is untrusted."""
