import json

import pytest

from host_agent.catalog.providers.anthropic import MESSAGES
from host_agent.catalog.providers.openai import RESPONSES
from host_agent.gates.budget.model_call import ModelCall
from host_agent.gates.budget.prices import Prices

# Claude Haiku 4.5 lists at $1 and $5 for a million tokens, and a tenth of the first for cached ones.
HAIKU = {"model": "claude-haiku-4-5", "max_tokens": 100_000, "stream": True}
START = {"type": "message_start", "message": {"usage": {"input_tokens": 100_000, "output_tokens": 1}}}
END = {"type": "message_delta", "usage": {"output_tokens": 20_000, "cache_read_input_tokens": 50_000}}


def call(request, *events, usage_format=MESSAGES, history=0):
    made = ModelCall(Prices(usage_format, None), json.dumps(request).encode(), history)
    stream = "".join(f"event: x\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events).encode()
    for start in range(0, len(stream), 7):
        assert made.read_stream(stream[start : start + 7]) == stream[start : start + 7]
    return made


def test_a_whole_reply_costs_what_the_provider_counted():
    assert call(HAIKU, START, END).charge().dollars == pytest.approx(0.1 + 0.1 + 0.005)


def test_a_reply_that_is_one_document():
    made = call(HAIKU | {"stream": False})
    made.read_document(b'{"type": "message", "usage": {"input_tokens": 1000000, ')
    made.read_document(b'"output_tokens": 0}}')
    made.read_document(b"")
    assert made.charge().dollars == pytest.approx(1)


def test_a_response_of_openais():  # GPT-5 lists at $1.25 and $10
    usage = {"input_tokens": 100_000, "output_tokens": 10_000}
    done = {"type": "response.completed", "response": {"model": "gpt-5", "usage": usage}}
    assert call({"model": "an-alias"}, done, usage_format=RESPONSES).charge().dollars == pytest.approx(0.225)


def test_an_aborted_stream_costs_its_input_and_the_time_that_it_ran():
    made = call(HAIKU, START)
    made.began -= 80
    assert made.charge().dollars == pytest.approx(0.1 + 0.1, rel=0.1)
    made.began -= 10_000
    assert made.charge().dollars == pytest.approx(0.1 + 0.5)


def test_an_aborted_call_pays_for_the_history_that_the_provider_keeps():
    request = {"model": "gpt-5", "stream": True, "previous_response_id": "resp_1"}
    assert call(request, usage_format=RESPONSES, history=100_000).charge().dollars >= 0.125


@pytest.mark.parametrize("odd", [{"stream": False}, {"background": True}, {"stream": "yes"}])
def test_a_call_that_goes_on_unheard_costs_its_worst(odd):
    assert call(HAIKU | odd).charge().dollars >= 0.5


def test_an_unknown_model_is_dear_and_never_free():
    charge = call(HAIKU | {"model": "unheard-of"}, START, END).charge()
    assert not charge.priced and charge.dollars == pytest.approx(0.105 * 30 + 0.02 * 180)


@pytest.mark.parametrize("request_", [[], {"max_tokens": -5}, {"max_tokens": 10**400, "n": "x", "model": {}}])
def test_a_strange_request_still_has_a_price(request_):
    assert 20 < call(request_).charge().dollars < 30


def test_the_worst_of_a_call_includes_its_advisor():
    advisor = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5-5"}
    assert call(HAIKU | {"tools": [advisor]}).worst.dollars == pytest.approx(0.5 + 2, abs=0.01)


def test_a_warm_up_that_ran_no_model_is_free():
    request = json.dumps({"model": "gpt-5", "generate": False, "input": "x" * 30_000}).encode()
    made = ModelCall(Prices(RESPONSES, None), request, 0, on_websocket=True)
    made.read_event({"type": "response.completed", "response": {}})
    assert made.finished and made.charge().dollars == 0
