"""From lockfiles, a tool's settings and its registry's links to read-only rules."""

import contextlib
import html
import itertools
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from host_agent.policy import addresses
from host_agent.policy.decision import place
from host_agent.policy.parser import parse_rule
from host_agent.policy.rules import Rule
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.registries import query, redirects
from sandcastle.registries.package_managers import TOOLS, Tool, matches, project_files
from sandcastle.state.repository import Repository

_MAX_VISITS = 16
_MAX_LINKED_DOMAINS = 4


@dataclass(frozen=True)
class Lead:
    url: str
    """May hold a login, so it is never shown."""
    source: str


def rule_for(url: str) -> Rule | None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https"):
            domain, port = addresses.split_authority(parts.netloc.rpartition("@")[2])
            return parse_rule(f"={place(domain, port or 443)} GET,HEAD")
    return None


def _one_for_each_domain(leads: list[Lead]) -> dict[Rule, Lead]:
    found: dict[Rule, Lead] = {}
    for lead in leads:
        if rule := rule_for(lead.url):
            found.setdefault(rule, lead)
    return found


def learn(
    name: str,
    repository: Repository,
    sandbox: Control | None,
    reporter: Reporter,
    is_open: Callable[[Rule], bool],
) -> dict[Rule, str]:
    """Each rule that the tool needs, and where it was learned. `is_open`: sandboxes reach it already."""
    tool, tree = TOOLS[name], repository.working_tree
    files = project_files(tree)
    registries = [Lead(match[1], file) for match, file in matches(tree, files, tool.settings)]
    inside = re.findall(tool.answer, query.ask_sandbox(tool.question, sandbox)) if sandbox else []
    # The laptop's system packages are another system's.
    here = [] if inside and name == "apt" else re.findall(tool.answer, query.ask_laptop(tool.question, tree))
    registries += [Lead(url, f"{name}'s settings in the sandbox") for url in inside]
    registries += [Lead(url, f"{name}'s settings on this machine") for url in here]
    downloads = [Lead(match[1], file) for match, file in matches(tree, files, tool.downloads)]
    named = ("/@v/".join(match.groups()) for match, _ in matches(tree, files, tool.packages))
    packages = [*itertools.islice(named, 2), *filter(None, [tool.common_package])]

    indexes = list(dict.fromkeys(lead.url.rstrip("/") + "/" for lead in registries if rule_for(lead.url)))
    trips = [_pages_of(index, tool, packages) for index in indexes]
    trips += [[lead.url] for lead in _one_for_each_domain(downloads).values()]
    by_start = [(rule, trip) for trip in trips if trip and (rule := rule_for(trip[0]))][:_MAX_VISITS]

    # A visit carries its address out, so one that an agent may have chosen needs the user's word.
    known = {*map(rule_for, here), *(rule for rule, _ in by_start if is_open(rule))}
    linked = _follow_all([trip for rule, trip in by_start if rule in known], tool, reporter)
    others = [(rule, trip) for rule, trip in by_start if rule not in known]
    reached = _one_for_each_domain(linked)
    if strangers := ", ".join(dict.fromkeys(rule.domain for rule, _ in others if rule not in reached)):
        question = f"The repository or its sandbox names {strangers}. Visit, to see where downloads lead?"
        if not reporter.confirm(question):
            reporter.note(f"Not visited, and may link to more domains: {strangers}.")
            others = [(rule, trip) for rule, trip in others if rule in reached]
    linked += _follow_all([trip for _, trip in others], tool, reporter)
    leads = [*registries, *downloads, *linked]
    return {rule: lead.source for rule, lead in _one_for_each_domain(leads).items()}


def _follow_all(trips: list[list[str]], tool: Tool, reporter: Reporter) -> list[Lead]:
    with ThreadPoolExecutor(_MAX_VISITS) as pool:
        followed = list(pool.map(lambda pages: _follow(pages, tool), trips))
    for failure in dict.fromkeys(failure for _, failure in followed if failure):
        reporter.note(failure)
    return [lead for found, _ in followed for lead in found]


def _pages_of(index: str, tool: Tool, packages: list[str]) -> list[str]:
    if tool.page and "{}" in tool.page:
        return [index + tool.page.format(package) for package in packages]
    return [index + tool.page] if tool.page else []


def _follow(pages: list[str], tool: Tool) -> tuple[list[Lead], str | None]:
    """Where the first page that answers leads, and what to tell the user if none does."""
    rule = rule_for(pages[0])
    assert rule
    for page in pages:
        visit = redirects.visit(page)
        if not visit.failure:
            break
    else:  # a redirect to a sign-in page says nothing about downloads
        return [], f"{rule.domain} may link to more domains, but could not be asked: {visit.failure}."
    found = visit.trail[1:]
    if tool.link:
        linked = [Lead(_joined(visit.trail[-1], link), "") for link in re.findall(tool.link, visit.page)]
        for lead in itertools.islice(_one_for_each_domain(linked).values(), _MAX_LINKED_DOMAINS):
            found += redirects.visit(lead.url).trail
    return [Lead(url, f"a link from {rule.domain}") for url in found], None


def _joined(page: str, link: str) -> str:
    try:
        return urljoin(page, html.unescape(link))
    except ValueError:
        return ""
