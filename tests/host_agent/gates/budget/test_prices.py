import pytest

from host_agent.catalog.providers.anthropic import MESSAGES
from host_agent.gates.budget.prices import Prices

CACHED_TURN = {"input_tokens": 1000, "cache_read_input_tokens": 100_000, "output_tokens": 500}
# Opus 5.5 and 5.6 list at $4 and $20 for a million tokens, and $0.20 for cached ones.
ON_OPUS = 0.004 + 0.02 + 0.01


def charge(model, usage=CACHED_TURN, unknown_model_price=None):
    return Prices(MESSAGES, unknown_model_price).of_report(model, usage)


@pytest.mark.parametrize(
    "name",
    [
        "claude-opus-5-6",
        "claude-opus-5-6[1m]",
        "anthropic.claude-opus-5-5",
        "us.anthropic.claude-opus-5-5-v1:0",
        "us-gov.anthropic.claude-opus-5-5-20260922-v1:0",
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/global.anthropic.claude-opus-5-5-v1:0",
        "anthropic/claude-opus-5.5",
        "openrouter/anthropic/Claude-Opus-5.5:nitro",
        "vertex_ai/claude-opus-5-5@20260922",
    ],
)
def test_a_vendors_spelling_has_the_models_own_price(name):
    for unknown_model_price in (None, (0, 0)):
        found = charge(name, unknown_model_price=unknown_model_price)
        assert found.priced and found.dollars == pytest.approx(ON_OPUS)
        assert (found.input_tokens, found.cached_tokens, found.output_tokens) == (101_000, 100_000, 500)


@pytest.mark.parametrize("name", ["openai/gpt-6.1-sol", "azure/gpt-6-1-sol", "us.openai.gpt-6.1-sol"])
def test_openais_models_are_known_in_any_spelling_and_dialect(name):
    found = charge(name)  # $2 and $10, and $0.10 for cached tokens
    assert found.priced and found.dollars == pytest.approx(0.002 + 0.01 + 0.005)


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("claude-opus-5-9", "claude-opus-5-6"),
        ("eu.anthropic.claude-sonnet-5-9-20270301-v1:0", "claude-sonnet-5-6"),
        ("claude-haiku-5-9", "claude-haiku-5-5"),
        ("gpt-6.1-luna", "gpt-6-luna"),
        ("gpt-6.1-terra-turbo", "gpt-6.1-terra"),
    ],
)
def test_an_unknown_model_is_priced_by_its_family(name, like):
    found = charge(name)
    assert not found.priced and found.dollars == pytest.approx(charge(like).dollars)


@pytest.mark.parametrize("name", ["llama3:8b", "claude-lab-1", "gpt-7-nova", "", "/", "9" * 200])
def test_a_model_of_no_known_family_is_dear_but_its_cached_tokens_are_not(name):
    found = charge(name)
    assert not found.priced and found.dollars == pytest.approx(0.03 + 0.3 + 0.09)


@pytest.mark.parametrize("name", ["llama3:8b", "claude-opus-5-9"])
def test_the_users_own_price_for_unknown_models_comes_before_any_guess(name):
    assert charge(name, unknown_model_price=(0, 0)).dollars == 0
    assert charge(name, unknown_model_price=(1, 2)).dollars == pytest.approx(0.001 + 0.01 + 0.001)
    assert charge(name, unknown_model_price=(30, 180)).dollars == pytest.approx(0.03 + 0.3 + 0.09)


OWN = {"type": "message"} | CACHED_TURN
OTHER = {"input_tokens": 100_000, "output_tokens": 1000}
ON_SONNET = 0.002 + 0.01 + 0.005  # $2 and $10, and $0.10 for cached tokens


@pytest.mark.parametrize(
    ("iterations", "more"),
    [
        ([], 0),
        ([OWN], 0),
        ([OWN, OTHER | {"type": "advisor_message", "model": "claude-opus-5-5"}], 0.42),
        ([OTHER | {"type": "compaction"}, OWN], 0.21),
        ([OTHER | {"type": "compaction"}], 0.21),
        ([OTHER | {"type": "message", "model": "claude-opus-5-5"}, OWN | {"type": "fallback_message"}], 0.42),
    ],
    ids=["none", "one", "advisor", "compaction", "compaction alone", "fallback"],
)
def test_each_iteration_is_counted_once_at_its_own_models_price(iterations, more):
    usage = CACHED_TURN | {"iterations": iterations, "server_tool_use": {"web_search_requests": 1}}
    found = charge("claude-sonnet-5-5", usage)
    assert found.dollars == pytest.approx(ON_SONNET + 0.01 + more)
    assert found.input_tokens == (201_000 if more else 101_000)
