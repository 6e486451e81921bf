import contextlib
import re

import pytest

from host_agent.api.agent_settings import Endpoint
from host_agent.api.settings import RuleLine, Settings
from host_agent.policy.gates import GATES
from host_agent.policy.network import Policy
from host_agent.policy.parser import parse_rules
from sandcastle.base.errors import SandcastleError
from sandcastle.config.parsing import parse_toml
from sandcastle.config.project import ProjectConfig
from sandcastle.config.user import UserConfig
from tests.lab import reference
from tests.lab.manual import PAGES, blocks
from tests.lab.supplies import CHECKOUT


def test_each_test_that_the_security_page_names_exists():
    named = set(re.findall(r"`(test_\w+)`", (CHECKOUT / "docs/security.md").read_text()))
    source = "".join(file.read_text() for file in (CHECKOUT / "tests").rglob("test_*.py"))
    assert named and not named - set(re.findall(r"def (test_\w+)", source))


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if target.exists() else []
            anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run scripts/reference"


def _fits(model, text):
    with contextlib.suppress(SandcastleError):
        return parse_toml(model, text, "the example")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_config_examples_are_accepted(page):
    for _, text in blocks(page, "toml"):
        assert _fits(ProjectConfig, text) or parse_toml(UserConfig, text, page)


def test_the_example_rules_stand_together():
    lines = [RuleLine(text=str(rule), source="") for rule in parse_rules(blocks("rules.md", "")[0][1], "")]
    assert Policy(Settings(rules=lines), {}, GATES).decide_connection("example.com", 443).verdict == "allow"


def _keys(schema):
    tables = [schema, *schema["$defs"].values()]
    return {key for table in tables for key in table.get("properties", ())}


def test_the_config_reference_names_every_key():
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", PAGES["config.md"].read_text()))))
    keys = _keys(UserConfig.model_json_schema()) | _keys(ProjectConfig.model_json_schema())
    assert not keys - named - set(Endpoint.model_fields)  # written as one URL
