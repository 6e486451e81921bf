import pytest

from sandcastle.ports.editor_token import without_token


@pytest.mark.parametrize(
    ("sent", "passed_on"),
    [
        (b"sandcastle-editor=t", b""),
        (b"sandcastle-editor=t; a=1", b"a=1"),
        (b"a=1; sandcastle-editor=t; b=2", b"a=1; b=2"),
    ],
)
def test_the_sandbox_never_sees_the_token(sent, passed_on):
    assert without_token(sent) == passed_on
