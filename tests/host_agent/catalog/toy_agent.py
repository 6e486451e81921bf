"""An agent that passes each prompt to the toy provider, and says the answer."""

from host_agent.catalog.providers.toy_provider import PROVIDER

from host_agent.catalog.agents.base import Agent, Files, Key, Launcher

_PROGRAM = """
import json, os, sys, urllib.request
for line in sys.stdin:
    headers = {"x-toy-key": os.environ["TOY_LOGIN"], "x-toy-session": "only"}
    request = urllib.request.Request("https://api.toyco.test/v9/think", line.encode(), headers)
    try:
        print(urllib.request.urlopen(request).read().decode(), flush=True)
    except urllib.error.HTTPError as error:
        print(json.dumps({"error": error.read().decode()}), flush=True)
"""


def _launcher(options):
    variables = {"TOY_LOGIN": options.login.placeholder} if options.login else {}
    return Launcher(["run", "--no-project", "--offline", "python3", "-c", _PROGRAM], variables)


def make_driver():
    from host_agent.agents.driver import Driver  # only the host agent may load it

    class Toy(Driver):
        def arguments(self, state, model):
            return []

        def start_handshake(self, step):
            step.state.session, step.run.ready = "only", True

        def prompt(self, step, text, model):
            step.send({"model": "gemini-2.5-flash-tts", "text": text})
            self.turn_started(step)

        def read(self, step, message):
            if "error" in message:
                step.end_turn("failed", message["error"])
            else:
                step.say("answer", message["text"])
                step.end_turn("done")

        def send_interrupt(self, step, turn):
            step.run.retiring = True

        def answer(self, step, request, asked, answers):
            raise AssertionError("it asks nothing")

    return Toy()


AGENT = Agent(
    name="toy",
    title="Toy",
    providers=(PROVIDER,),
    keys=(Key("TOY_KEY", PROVIDER.servers[0]),),
    pin="uv",  # a pinned program that the lab already has, and that can start a script
    program="bin/uv",
    files=Files(".toy", instructions=(".toy/RULES.md",)),
    launcher=_launcher,
    driver=f"{__name__}:make_driver",
    session_header="x-toy-session",
)
