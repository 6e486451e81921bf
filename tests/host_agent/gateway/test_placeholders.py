import base64
import json
import re
import time

import pytest

from host_agent.api.placeholders import make_placeholder
from host_agent.api.settings import Secret
from host_agent.gateway.placeholders import placeholders_for
from host_agent.util.errors import HostError


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        ("sk-ant-api03-" + "aB3" * 30, r"sk-ant-api03-[A-Za-z0-9]{90}"),
        ("sk-ant-oat01-" + "aB3" * 30, r"sk-ant-oat01-[A-Za-z0-9]{90}"),
        ("sk-proj-" + "aB3" * 20, r"sk-proj-[A-Za-z0-9]{60}"),
        ("ghp_" + "aB3" * 12, r"ghp_[A-Za-z0-9]{36}"),
        ("github_pat_" + "aB3" * 12, r"github_pat_[A-Za-z0-9]{36}"),
        ("0af3" * 10, r"[0-9a-f]{40}"),
        ("123e4567-e89b-42d3-a456-426614174000", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
        ("correct-horse-battery-staple", r"(?!correct)[a-z]{28}"),
    ],
)
def test_it_has_the_values_shape_and_nothing_of_its_secret(value, shape):
    placeholder = make_placeholder(value)
    assert re.fullmatch(shape, placeholder)
    assert value[-12:] not in placeholder
    assert placeholder != make_placeholder(value)


def test_a_jwt_becomes_one_that_has_not_expired():
    value = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9." + "s" * 200
    placeholder = make_placeholder(value)
    claims = json.loads(base64.urlsafe_b64decode(placeholder.split(".")[1] + "=="))
    assert (len(placeholder), list(claims), claims["exp"] > time.time()) == (len(value), ["exp"], True)


def key(value):
    return [Secret(name="KEY", value=value, domains=["api.shop.test"])]


@pytest.mark.parametrize(
    "damaged", [b"", b'{"format": 1, "placeh', b"[]", b"\xff", b'{"format": 1, "placeholders": {"KEY": ""}}']
)
def test_a_damaged_file_is_made_again_and_then_outlasts_a_rotation(tmp_path, damaged, caplog):
    file = tmp_path / "placeholders.json"
    file.write_bytes(damaged)
    made = placeholders_for(file, key("canary-first"))
    assert len(made["KEY"]) == len("canary-first")
    assert str(file) in caplog.text
    assert placeholders_for(file, key("canary-second-value")) == made


def test_a_stored_file_is_kept_and_a_newer_one_is_refused(tmp_path):
    file = tmp_path / "placeholders.json"
    file.write_text('{"format": 1, "placeholders": {"KEY": "abcdefgh"}}')
    assert placeholders_for(file, key("canary-first")) == {"KEY": "abcdefgh"}
    file.write_text('{"format": 2}')
    with pytest.raises(HostError, match=r"placeholders\.json was written by a newer"):
        placeholders_for(file, [])
