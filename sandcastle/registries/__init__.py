"""Discovers which domains a package manager needs. No registry is listed here, so a mirror works like any."""
