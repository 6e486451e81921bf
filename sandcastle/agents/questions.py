"""An agent's questions, whichever face puts them to the user."""

from host_agent.api.agent_events import AgentQuestion, Answered, Asked, Event, TurnEnded


def open_after(event: Event, asked: Asked | None) -> Asked | None:
    """What the agent waits on after `event`, given what it waited on before."""
    if isinstance(event, Asked):
        return event
    settled = isinstance(event, Answered | TurnEnded) and asked and asked.turn == event.turn
    return None if settled else asked


def picked(question: AgentQuestion, typed: str) -> str:
    """The options that `typed` gives by number, or else the text itself."""
    by_number = {str(number): option for number, option in enumerate(question.options, 1)}
    picks = typed.replace(",", " ").split()
    fits = set(picks) <= set(by_number) and (question.several or len(picks) == 1)
    return ", ".join(map(by_number.__getitem__, picks)) if picks and fits else typed
