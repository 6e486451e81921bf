"""The `[lease]` table, which the user's config, a project's and a template can each have."""

import math
import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from host_agent.api.base import Strict

OFF = 0
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,6}(?:\.\d{1,3})?) ?(d(?:ays?)?|h(?:rs?|ours?)?|m(?:ins?|inutes?)?|s(?:ecs?|econds?)?) ?"


def parse_duration(typed: object) -> float:
    """Returns seconds, or OFF."""
    text = str(typed).strip().lower()
    if text == "off":
        return OFF
    if re.fullmatch(f"(?:{_PART}){{1,4}}", text):
        seconds = sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_PART, text))
        if seconds:
            return seconds
    raise ValueError(f'{typed!r} is not a length of time. Write it as "45m", "2h" or "1h30m", or "off".')


def parse_dollars(typed: object) -> float:
    """Returns dollars, or OFF."""
    text = str(typed).strip().lower()
    if text == "off":
        return OFF
    if re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", text) and 0 < (dollars := float(text.lstrip("$"))) < math.inf:
        return dollars
    raise ValueError(f'{typed!r} is not an amount of dollars above zero. Write it as 5 or 2.50, or "off".')


type Duration = Annotated[float, BeforeValidator(parse_duration)]
type Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class LeaseConfig(Strict):
    """A key that is None is taken from the next config in order."""

    idle: Duration | None = None
    ttl: Duration | None = None
    budget: Annotated[float, BeforeValidator(parse_dollars)] | None = None
    unknown_model_price: tuple[Price, Price] | None = None
