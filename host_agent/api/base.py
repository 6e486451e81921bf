"""The bases of all API models."""

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Refuses fields that it does not know: an ignored policy field would be a hole."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)


class Call(Strict):
    """A request to the control API. The class's name is the call's name on the wire.

    Defaults are not sent, so an older host agent accepts a newer call that uses nothing new.
    """


class BackgroundCall(Call):
    """One that does not count as use of the sandbox, so it puts off no idle stop."""


class Reply(BaseModel):
    """Tolerates unknown fields, so an older `sc` can read a newer host agent."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Done(Reply):
    pass
