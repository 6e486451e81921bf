import json
import re
import shutil
from pathlib import Path

import playwright
import pytest
from playwright.sync_api import expect

from tests.lab.browser import chromium, visit
from tests.lab.ports import forwarding, run_dev_server, run_server, seen
from tests.lab.web_supplies import frameworks

TOOLS = "/opt/sandcastle/frameworks"
FETCH = "([url, options]) => fetch(url, options).then(reply => reply.json(), () => 'failed')"
WITH_COOKIES = {"credentials": "include"}


@pytest.fixture(scope="module")
def window(sealed_world):
    with chromium() as window:
        yield window


@pytest.fixture(scope="module")
def tools(pair):
    """In the folder that every sandbox of a host has mounted. Debian 12's own Node is too old for Vite."""
    folder = Path(pair.env["XDG_CACHE_HOME"], "sandcastle/tools/frameworks")
    shutil.copytree(frameworks(), folder, symlinks=True)
    shutil.copy(Path(playwright.__file__).parent / "driver/node", folder)


def test_two_sandboxes_run_the_same_vite_app_and_hot_reload(pair, window, tools):
    tabs = {}
    for name in ("one", "two"):
        template = f"cp -r {TOOLS}/node_modules/create-vite/template-vanilla ~/app"
        pair.inside(f"{template}; sed -i 's|<h1>.*</h1>|<h1>{name}</h1>|' ~/app/src/main.js", sandbox=name)
        url = run_server(pair, name, f"{TOOLS}/node {TOOLS}/node_modules/vite/bin/vite.js ~/app", 5173)
        tabs[name] = window.new_page()
        with tabs[name].expect_console_message(lambda message: message.text == "[vite] connected."):
            tabs[name].goto(url)
        expect(tabs[name].locator("h1")).to_have_text(name)
    tabs["one"].evaluate("window.neverReloaded = true")
    pair.inside("echo 'h1 { color: rgb(1, 2, 3) }' >> ~/app/src/style.css", sandbox="one")
    expect(tabs["one"].locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    assert tabs["one"].evaluate("window.neverReloaded")
    pair.inside("sed -i 's|<h1>two|<h1>edited|' ~/app/src/main.js", sandbox="two")
    expect(tabs["two"].locator("h1")).to_have_text("edited")
    expect(tabs["two"].locator("h1")).not_to_have_css("color", "rgb(1, 2, 3)")
    expect(tabs["one"].locator("h1")).to_have_text("one")


def test_a_stock_django_admin_takes_a_login(pair, window, tools):
    python = f"env PYTHONPATH={TOOLS}/python DJANGO_SUPERUSER_PASSWORD=made-up python3"
    pair.inside(
        f"""cd; {python} -m django startproject store; {python} store/manage.py migrate
        {python} store/manage.py createsuperuser --no-input --username admin --email a@lab.test""",
        sandbox="one",
    )
    url = run_server(pair, "one", f"{python} ~/store/manage.py runserver --noreload", 8000)
    tab = visit(window, f"{url}/admin/")
    tab.fill("#id_username", "admin")
    tab.fill("#id_password", "made-up")
    tab.click("[type=submit]")
    expect(tab.locator("#content h1")).to_have_text("Site administration")


def test_a_page_cannot_drive_another_sandbox(pair, window):
    tab = visit(window, pair.urls["one"])
    attempts = """async url => {
        const settled = element => new Promise(done => { element.onload = element.onerror = done })
        await fetch(url + '/driven-post', {method: 'POST', mode: 'no-cors', body: 'x'})
        await fetch(url + '/driven-hidden', {mode: 'no-cors', referrerPolicy: 'no-referrer'})
        await settled(new WebSocket(url.replace('http', 'ws') + '/driven-socket'))
        for (const tag of ['img', 'script', 'iframe']) {
            const element = Object.assign(document.createElement(tag), {src: url + '/driven-' + tag})
            await settled(document.body.appendChild(element))
        }
    }"""
    tab.evaluate(attempts, pair.urls["two"])
    tab.evaluate("url => { location = url }", f"{pair.urls['two']}/driven-link")
    expect(tab.locator("body")).to_contain_text("Another site has sent you to the sandbox two")
    assert "/driven" not in seen(pair, "two")

    tab.click("text=Continue")
    expect(tab.locator("body")).to_contain_text('"sandbox": "two"')
    tab.evaluate(attempts, run_dev_server(pair, "two", 8001))
    arrived = re.findall(r"/driven-(\w+)", seen(pair, "two"))
    assert arrived == ["link", "post", "socket", "img", "script", "iframe"]


def test_sandboxes_share_no_cookies_and_forwarded_ports_do(pair, window):
    def cookies_seen(tab):
        return json.loads(tab.inner_text("pre"))["headers"].get("Cookie")

    visit(window, f"{pair.urls['one']}/login")
    assert cookies_seen(visit(window, pair.urls["one"])) == "session=1"
    assert cookies_seen(visit(window, pair.urls["two"])) is None

    run_dev_server(pair, "one", 8002)
    with forwarding(pair, "one", "3000:3001", "8002"):
        front_end = visit(window, "http://localhost:3001")
        front_end.evaluate(FETCH, ["http://localhost:8002/login", WITH_COOKIES])
        reply = front_end.evaluate(FETCH, ["http://localhost:8002/", WITH_COOKIES])
    assert "session=1" in reply["headers"]["Cookie"]
