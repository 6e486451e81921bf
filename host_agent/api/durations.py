def span(seconds: float) -> str:
    """Such as `11h 5m`."""
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 60:
        return f"{max(0, round(seconds))}s"
    return " ".join(f"{count}{unit}" for count, unit in ((hours, "h"), (minutes, "m")) if count)
