from host_agent.api.agent_settings import AgentSettings
from host_agent.api.settings import Secret, Settings
from host_agent.audit.policy_changes import changed_secrets, changed_settings


def test_each_changed_setting_is_named_and_free_text_is_not_quoted():
    old = Settings(variables={"KEPT": "1", "GONE": "2", "URL": "a"})
    new = Settings(
        variables={"KEPT": "1", "URL": "https://user:password@a.test"},
        private_networks=["10.0.0.0/8"],
        agents=AgentSettings(web_search=True),
    )
    assert changed_settings(old, new) == {
        "variables.GONE": "unset",
        "variables.URL": "set",
        "private_networks": '["10.0.0.0/8"]',
        "agents.web_search": "true",
    }
    assert changed_settings(new, new) == changed_settings(Settings(), Settings()) == {}


def test_a_secret_that_is_rotated_or_removed_is_named_with_its_domains():
    def secrets(**values):
        return {name: Secret(name=name, value=value, domains=["a.test"]) for name, value in values.items()}

    changed = changed_secrets(secrets(SAME="1", ROTATED="2", GONE="3"), secrets(SAME="1", ROTATED="4"))
    assert changed == {"GONE": [], "ROTATED": ["a.test"]}
