import asyncio
import contextlib
import json

import pytest

from host_agent.api.approvals import Answer, ListQuestions, Questions, WatchQuestions
from host_agent.api.base import Done
from host_agent.gateway.approvals import Approvals
from host_agent.policy.decision import Decision
from tests.lab.waiting import wait_until

STATUS = "curl -s -o /dev/null -w '%{http_code} '"


@pytest.fixture
def watched(fence):
    with contextlib.closing(fence.control.stream(WatchQuestions(), Questions)) as updates:
        assert next(updates).questions == []
        yield updates


def questions(fence, waiting=1):
    def ready():
        found = fence.control.call(ListQuestions(), Questions).questions
        return sum(question.waiting for question in found) == waiting and found

    return wait_until(ready, "the questions")


def answer(fence, question, approve):
    fence.control.call(Answer(id=question.id, approve=approve), Done)


def test_a_held_request_completes_once_approved_and_only_once(fence, world, watched):
    with fence.spawn("head -c 20M /dev/zero | curl -sS -T - https://once.test/up") as upload:
        [question] = next(watched).questions
        assert (question.domain, question.request, question.missing_rule) == (
            "once.test",
            "PUT /up",
            "once.test",
        )
        assert (world.requests, world.queries) == ([], [])
        answer(fence, question, True)
        assert json.loads(upload.result().stdout)["size"] == 20 * 2**20
    assert [record["verdict"] for record in fence.news()] == ["ask", "ask", "allow"]
    watched.close()
    assert fence.run(f"{STATUS} https://once.test/") == "403 "


def test_a_flood_is_one_question_for_each_domain_and_a_new_rule_releases_it(fence, world, watched):
    flood = f"{STATUS} --parallel --parallel-immediate --parallel-max 200 'https://{{one,two}}.test/[1-100]'"
    with fence.spawn(flood) as curl:
        asked = {question.domain: question for question in questions(fence, waiting=200)}
        assert {domain: question.waiting for domain, question in asked.items()} == {
            "one.test": 100,
            "two.test": 100,
        }
        fence.allow("one.test")
        answer(fence, asked["two.test"], False)
        assert sorted(curl.result().stdout.split()) == [b"200"] * 100 + [b"403"] * 100
    assert fence.run(f"{STATUS} https://two.test/") == "403 "  # a retry does not ask again
    assert not world.seen("two.test")


def test_a_held_request_is_refused_when_the_watcher_leaves(fence, watched):
    with fence.spawn(f"{STATUS} https://left.test/") as curl:
        questions(fence)
        watched.close()
        assert curl.result().stdout == b"403 "


def test_a_question_goes_when_its_client_does(fence, watched):
    with fence.spawn("curl -s https://gone.test/"):
        assert next(watched).questions
    assert next(watched).questions == []


def test_an_ask_rule_waits_unwatched_and_each_write_is_its_own_question(fence, world):
    fence.allow("a.test", "ask a.test DELETE")
    with fence.spawn(f"{STATUS} -X DELETE https://a.test/first") as first:
        questions(fence)
        with fence.spawn(f"{STATUS} -X DELETE https://a.test/second") as second:
            wait_until(lambda: any(record.get("path") == "/second" for record in fence.news()), "the second")
            [question] = questions(fence)
            answer(fence, question, True)
            assert first.result().stdout == b"200 "
            [question] = questions(fence)
            assert (question.request, question.missing_rule) == ("DELETE /second", None)
            fence.allow("deny a.test")
            assert second.result().stdout == b"403 "
    assert [seen.target for seen in world.requests] == ["/first"]


def test_an_ask_rule_holds_a_tunnel_too(fence, world):
    fence.allow("tunnel a.test", "ask a.test")
    with fence.spawn(f"{STATUS} https://a.test/") as curl:
        [question] = questions(fence)
        assert world.queries == []
        answer(fence, question, True)
        assert curl.result().stdout == b"200 "


def test_an_unanswered_question_is_a_refusal():
    held = Approvals(hold_seconds=0.01).hold("a.test", "GET /", 1, lambda: Decision("ask", "a rule asks"))
    assert asyncio.run(held) == Decision("deny", "a rule asks, and nobody answered within 0.01 s")
