import pytest

from host_agent.api.agent_events import AgentQuestion
from sandcastle.agents.questions import picked


@pytest.mark.parametrize(
    ("typed", "several", "answer"),
    [("2", False, "Blue"), ("1,2", True, "Red, Blue"), ("1,2", False, "1,2"), ("3", True, "3")],
)
def test_numbers_pick_as_many_options_as_the_question_takes(typed, several, answer):
    assert picked(AgentQuestion(text="Which?", options=["Red", "Blue"], several=several), typed) == answer
