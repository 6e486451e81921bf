"""The files that users write. All are optional, and all are read on the laptop."""
