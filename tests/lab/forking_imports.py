"""What the process that `forking` forks has ready."""

import gc
import importlib
import pkgutil

from pydantic import BaseModel

import host_agent.actions
import sandcastle
import tests.lab.forking  # noqa: F401

_LEFT_OUT = ("__main__", "tui", "mcp_server", "inside")


def _build(model):
    for each in model.__subclasses__():
        if each.__module__.startswith((sandcastle.__name__, host_agent.__name__)):
            each.model_rebuild()
        _build(each)


def _import_all(package):
    for found in pkgutil.iter_modules(package.__path__):
        if found.name not in _LEFT_OUT:
            module = importlib.import_module(f"{package.__name__}.{found.name}")
            if found.ispkg:
                _import_all(module)


_import_all(sandcastle)
_build(BaseModel)
gc.freeze()
