"""What sandcastle knows of outside things, as data. The laptop reads it too."""
