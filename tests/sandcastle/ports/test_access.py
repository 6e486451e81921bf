import pytest

from sandcastle.ports.access import admit, without_token

APP, EDITOR = "3000-one-shop.localhost:7263", "code-0123456789ab.localhost:7263"
SIBLING, OTHER = "http://8000-one-shop.localhost:7263", "http://3000-two-shop.localhost:7263"
CROSS = {"sec-fetch-site": "cross-site"}
PAGE = CROSS | {"sec-fetch-dest": "document"}


@pytest.mark.parametrize(
    ("host", "method", "headers", "admission"),
    [
        (APP, "POST", {}, "pass"),
        (APP, "GET", {"sec-fetch-site": "none"}, "pass"),
        (APP, "POST", {"sec-fetch-site": "same-origin", "origin": "null"}, "pass"),
        (APP, "GET", {"origin": f"http://{APP}"}, "pass"),
        (APP, "POST", CROSS | {"origin": SIBLING}, "pass"),
        (APP, "GET", CROSS | {"referer": f"{SIBLING}/page"}, "pass"),
        (APP, "GET", PAGE, "ask"),
        (APP, "GET", PAGE | {"referer": f"{OTHER}/"}, "ask"),
        (APP, "GET", {"referer": "https://login.example/"}, "ask"),
        (APP, "POST", PAGE | {"origin": OTHER}, "refuse"),
        (APP, "GET", CROSS, "refuse"),
        (APP, "GET", CROSS | {"sec-fetch-dest": "iframe"}, "refuse"),
        (APP, "GET", {"sec-fetch-site": "same-site"}, "refuse"),
        (APP, "GET", {"origin": OTHER}, "refuse"),
        (APP, "GET", {"origin": "null"}, "refuse"),
        (APP, "GET", {"origin": "http://localhost:3000"}, "refuse"),
        (APP, "GET", {"origin": "http://1-3000-one-shop.localhost:7263"}, "refuse"),
        (APP, "GET", {"origin": f"{SIBLING}0"}, "refuse"),
        (APP, "GET", {"origin": OTHER, "referer": f"http://{APP}/"}, "refuse"),
        (EDITOR, "GET", {"origin": f"http://{EDITOR}"}, "pass"),
        (EDITOR, "GET", {"origin": f"http://{APP}"}, "refuse"),
    ],
)
def test_only_a_sandboxs_own_pages_may_use_it(host, method, headers, admission):
    assert admit(method, {"host": host, **headers}) == admission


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
