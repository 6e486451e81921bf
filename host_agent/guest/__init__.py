"""The host's side of the guest: its link, processes, sockets and files. Every answer is untrusted."""
