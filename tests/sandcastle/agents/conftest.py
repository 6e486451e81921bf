from tests.lab.agents import keyed_box, model

__all__ = ["keyed_box", "model"]
