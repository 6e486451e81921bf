"""Plays AWS: moto keeps the books, a strict layer refuses what AWS's docs refuse, and instances boot."""
