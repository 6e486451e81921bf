"""Prices model calls with genai-prices, which is imported at the first call because it is large."""

import contextlib
from dataclasses import dataclass
from typing import Any, Literal

type Dialect = Literal["messages", "responses", "chat"]

_FLAVOURS: dict[Dialect, tuple[str, str]] = {
    "messages": ("anthropic", "default"),
    "responses": ("openai", "responses"),
    "chat": ("openai", "chat"),
}


@dataclass(frozen=True)
class Charge:
    dollars: float
    input_tokens: int
    output_tokens: int
    priced: bool


def load() -> None:
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()


@dataclass(frozen=True)
class Prices:
    dialect: Dialect
    unknown_model_price: tuple[float, float]

    def of_tokens(self, model: str, input_tokens: int, output_tokens: int, tier: str | None = None) -> Charge:
        from genai_prices import Usage

        return self._of(model, Usage(input_tokens=input_tokens, output_tokens=output_tokens), tier)

    def of_report(self, model: str, usage: dict[str, Any], tier: str | None = None) -> Charge | None:
        """From the provider's own `usage` object. None if that cannot be read."""
        from genai_prices import extract_usage

        provider, flavour = _FLAVOURS[self.dialect]
        with contextlib.suppress(ValueError, LookupError, TypeError):
            counted = extract_usage({"usage": usage}, provider_id=provider, api_flavor=flavour).usage
            return self._of(model, counted, tier)
        return None

    def _of(self, model: str, usage: Any, tier: str | None) -> Charge:
        from genai_prices import calc_price

        tokens = int(usage.input_tokens), int(usage.output_tokens)
        context: Any = {"service_tier": tier, "speed": tier} if tier else None
        try:
            price = calc_price(usage, model, provider_id=_FLAVOURS[self.dialect][0], price_context=context)
        except LookupError:
            rates = self.unknown_model_price
            return Charge((tokens[0] * rates[0] + tokens[1] * rates[1]) / 1e6, *tokens, priced=False)
        return Charge(float(price.total_price), *tokens, priced=True)
