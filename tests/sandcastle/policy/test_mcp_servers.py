import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from host_agent.api.mcp import McpPolicy
from host_agent.policy.mcp.calls import decide_call
from sandcastle.base.errors import SandcastleError
from sandcastle.policy.narrowing import mcp_policy_only_narrows, only_narrows
from sandcastle.policy.project_files import ProjectFiles

HEAD = "[mcp_servers.t]\n"
REMOTE = HEAD + 'url = "https://t.test/mcp"\n'


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (HEAD, "either `url`"),
        (HEAD + 'url = "t.test/mcp"', "as a URL"),
        (HEAD + 'url = "https://t.test/?key=${KEY}"', "belongs in `headers`"),
        (HEAD + 'url = "http://t.test"\nheaders.Key = "${KEY}"', "only over https"),
        (REMOTE + 'headers.Key = "$KEY"', r"as \${NAME}"),
        (REMOTE + 'headers.Host = "other.test"', "not a header"),
        (REMOTE + 'rules = ["a.test"]', "does not go with `url`"),
        (REMOTE + 'secrets = ["GH_TOKEN"]', "no key `mcp_servers.t.secrets`"),
        (REMOTE + 'policy = "../../key"', "config's own folder"),
        (REMOTE + 'policy = "t.json"', ".sc/t.json is missing"),
        (REMOTE + 'policy = "t.json"\ndefault = "allow"', "belongs in t.json"),
        (HEAD + 'command = "x"\nrules = ["ask a.test"]', "cannot hold `ask`"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(SandcastleError, match=message):
        ProjectFiles(config=config).parse()


@pytest.mark.parametrize("url", ["https://t.test/", "https://t.test/mcp/", "http://t.test:81/mcp?set=a,b"])
def test_a_url_is_kept_as_written(url):
    assert ProjectFiles(config=f'{HEAD}url = "{url}"').parse().servers["t"].url("t") == url


def test_a_named_file_is_not_read_through_a_link(tmp_path):
    (tmp_path / ".sc").mkdir()
    (tmp_path / ".sc/mcp").symlink_to(tmp_path)
    (tmp_path / ".sc/config.toml").write_text(HEAD + 'command = "x"\nfiles = ["mcp/deep/key"]')
    with pytest.raises(SandcastleError, match="is a link"):
        ProjectFiles.read(tmp_path)


def test_no_rule_opens_or_hides_a_servers_domain(offline_laptop):
    offline_laptop.write(".sc/config.toml", REMOTE)
    offline_laptop.write(".sc/allowlist.txt", "t.test\nt.test:8443\n")
    explained = [
        offline_laptop.sc("policy", "explain", url).stdout for url in ("t.test/mcp", "t.test:8443/mcp")
    ]
    assert [each.partition(":")[0] for each in explained] == ["allow", "deny"]
    assert "would hide t.test from the policy of t" in offline_laptop.refused("allow", "tcp t.test:9")


def test_a_project_cannot_open_a_second_way_to_the_users_server(offline_laptop):
    offline_laptop.configure(tables=REMOTE)
    offline_laptop.write(
        ".sc/config.toml", '[mcp_servers.mine]\nurl = "https://t.test/mcp/"\ndefault = "allow"'
    )
    assert "the name or the domain of t" in offline_laptop.refused("policy", "apply")


@pytest.mark.parametrize(
    ("old", "new", "narrows"),
    [
        (REMOTE + 'tools.a = "allow"', REMOTE + 'tools.a = "ask"\ntools.b = "deny"', True),
        (REMOTE + 'tools.a = "allow"', REMOTE + 'limits = [{max = 1, window = "day"}]', True),
        (REMOTE + 'limits = [{max = 1, window = "day"}]', REMOTE, False),
        (REMOTE, REMOTE + 'resources = ["*"]', False),
        (REMOTE, REMOTE.replace("t.test", "u.test"), False),
        (REMOTE, "", False),
        ("", REMOTE, False),
    ],
)
def test_which_changes_need_no_yes(old, new, narrows):
    assert only_narrows(ProjectFiles(config=old), ProjectFiles(config=new)) == narrows


_ACTIONS = ["allow", "ask", "deny"]
_RULES = st.sampled_from([*_ACTIONS, {"arguments": {"x": {}}}])
_TOOLS = st.dictionaries(st.sampled_from(["a", "A", "a*", "*"]), _RULES, max_size=2)


@given(_TOOLS, _TOOLS, _TOOLS, st.sampled_from(_ACTIONS), st.sampled_from(_ACTIONS))
def test_a_narrowing_never_lets_more_through(shared, before, after, old_default, new_default):
    old = McpPolicy(tools=shared | before, default=old_default)
    new = McpPolicy(tools=shared | after, default=new_default)
    for tool in ("a", "A", "ab", "b") if mcp_policy_only_narrows(old, new) else ():
        was, now = (_ACTIONS.index(decide_call(policy, tool, {}).verdict) for policy in (old, new))
        assert now >= was


def test_a_command_pasted_from_a_page_is_split_at_its_no_break_spaces():
    config = HEAD + "command = \"npx\xa0wiki 'a b'\""
    assert ProjectFiles(config=config).parse().servers["t"].reached.command == ["npx", "wiki", "a b"]


def test_policy_show_lists_each_servers_rules(offline_laptop):
    offline_laptop.configure(tables='[mcp_servers.mine]\ncommand = "x"\nrules = ["a.test GET"]')
    rule = '{arguments.n = {max = 5, optional = true}, limits = [{max = 2, window = "day"}]}'
    offline_laptop.write(".sc/config.toml", f'{REMOTE}headers.Key = "plain-key"\ntools.find = {rule}')
    text, as_json = (offline_laptop.sc("policy", "show", *flags).stdout for flags in ([], ["--json"]))
    assert [" ".join(line.split()) for line in text.splitlines()[-4:]] == [
        "mine (any other) deny",
        "mine (its network) a.test GET",
        "t find allow; n is a number of at most 5, or left out; at most 2 per day",
        "t (any other) deny",
    ]
    mine, remote = json.loads(as_json)["mcp_servers"]
    assert (mine["rules"], remote["url"]) == (["a.test GET"], "https://t.test/mcp")
    assert McpPolicy(**remote["policy"]).tools["find"].limits[0].max == 2
    assert "plain-key" not in text + as_json
