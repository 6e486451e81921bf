import json

import pytest

from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError


class Note(storage.Stored):
    text: str


def test_fields_from_a_newer_release_survive_a_rewrite(tmp_path):
    file = tmp_path / "note.json"
    file.write_text('{"format": 1, "text": "a", "later": [1]}')
    storage.save(storage.load(Note, file), file)
    assert json.loads(file.read_text()) == {"format": 1, "text": "a", "later": [1]}
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "advice"),
    [('{"format": 2}', "newer sandcastle"), ('{"format": 1}', "damaged"), ("[", "damaged")],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(tmp_path, content, advice):
    file = tmp_path / "note.json"
    file.write_text(content)
    with pytest.raises(SandcastleError, match=f"note.json .*{advice}"):
        storage.load(Note, file)
    assert file.read_text() == content
