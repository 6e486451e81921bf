"""The state of each sandbox, and the threads that keep it current. There are no widgets here."""
