"""The user's answers to held requests, whichever face puts the question."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from host_agent.api.approvals import Answer, ListQuestions, Question, Questions, WatchQuestions
from host_agent.api.base import Done
from host_agent.policy.parser import parse_rule
from sandcastle.api import policy_changes
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.policy.accepted import repository_of
from sandcastle.state.records import Record

type Choice = Literal["once", "sandbox", "always", "no"]


def waiting(control: Control) -> list[Question]:
    return control.call(ListQuestions(), Questions).questions


@contextlib.contextmanager
def watch(control: Control) -> Iterator[Iterator[list[Question]]]:
    """The open questions, now and at each change. Meanwhile unlisted requests are held, and not refused."""
    with contextlib.closing(control.open(WatchQuestions())) as channel:

        def updates() -> Iterator[list[Question]]:
            while True:
                yield Questions.model_validate_json(channel.receive()[1]).questions

        yield updates()


def choices_for(question: Question) -> tuple[Choice, ...]:
    """No added rule would lift an `ask`."""
    return ("once", "sandbox", "always", "no") if question.missing_rule else ("once", "no")


def answer(record: Record, control: Control, question: Question, choice: Choice, reporter: Reporter) -> None:
    if choice in ("once", "no"):
        control.call(Answer(id=question.id, approve=choice == "once"), Done)
        return
    if not question.missing_rule:
        raise SandcastleError(f"That request can only be approved once: it {question.reason}.")
    # The gateway judges its held requests again when the rule arrives.
    rules = [parse_rule(question.missing_rule)]
    if choice == "sandbox":
        policy_changes.add_to_sandbox(record, rules, reporter)
    else:
        policy_changes.add_to_repository(repository_of(record), rules, reporter)
