import pytest

from host_agent.api.agent_events import AgentQuestion, Asked
from sandcastle.agents.questions import answers_in, picked


@pytest.mark.parametrize(
    ("typed", "several", "answer"),
    [("2", False, "Blue"), ("1,2", True, "Red, Blue"), ("1,2", False, "1,2"), ("3", True, "3")],
)
def test_numbers_pick_as_many_options_as_the_question_takes(typed, several, answer):
    assert picked(AgentQuestion(text="Which?", options=["Red", "Blue"], several=several), typed) == answer


def test_one_message_is_not_passed_off_as_the_answer_to_each_of_several_questions():
    colour, delete = AgentQuestion(text="Colour?", options=["3", "1"]), AgentQuestion(text="Delete it?")
    assert answers_in("1", Asked(questions=[colour])) == ["1"]
    for answer in answers_in("yes", Asked(questions=[colour, delete])):
        assert "One reply to all 2 questions" in answer and answer.endswith("yes")
