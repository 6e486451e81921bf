"""The repository that a command is about."""

from pathlib import Path

from sandcastle.api.lookup import Repository, required_repository_at
from sandcastle.cli import options


def chosen_repository(sandbox: str | None) -> Repository:
    if options.chosen_name(sandbox):
        record = options.chosen_record(sandbox)
        return Repository(record.working_tree, record.repository)
    return required_repository_at(Path.cwd())
