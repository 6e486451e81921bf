"""An agent's questions, whichever face puts them to the user."""

from host_agent.api.agent_events import AgentQuestion, Answered, Asked, Event, TurnEnded, Withdrawn


def open_after(event: Event, asked: Asked | None) -> Asked | None:
    """What the agent waits on after `event`, given what it waited on before."""
    if isinstance(event, Asked):
        return event
    settled = isinstance(event, Answered | Withdrawn | TurnEnded) and asked and asked.turn == event.turn
    return None if settled else asked


def answers_in(text: str, asked: Asked) -> list[str]:
    """One message, as the reply to all that was asked."""
    first, count = asked.questions[0], len(asked.questions)
    if count > 1:  # the agent must not take it for the user's choice in each
        return [f"(One reply to all {count} questions, which may not settle this one.) {text}"] * count
    return [text if first.kind == "question" else picked(first, text)]


def describe(question: AgentQuestion) -> str:
    """With what it is about, whole, and without its options."""
    return f"{question.details.rstrip()}\n\n{question.text}" if question.details else question.text


def picked(question: AgentQuestion, typed: str) -> str:
    """The options that `typed` gives by number, or else the text itself."""
    by_number = {str(number): option for number, option in enumerate(question.options, 1)}
    picks = typed.replace(",", " ").split()
    fits = set(picks) <= set(by_number) and (question.several or len(picks) == 1)
    return ", ".join(map(by_number.__getitem__, picks)) if picks and fits else typed
