import pytest

from host_agent.api.lease import Terms
from sandcastle.api.options import terms_from
from sandcastle.config.lease import LeaseConfig, parse_dollars, parse_duration


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("45m", 2700), ("1h30m", 5400), (" 1H 30M", 5400), ("1.5 hours", 5400), ("2d", 172800), ("off", 0)],
)
def test_lengths_of_time(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize("typed", [30, "30", "", "0m", "-1h", "1ms", "1,5h", "1 month", True])
def test_an_unclear_length_of_time_is_refused(typed):
    with pytest.raises(ValueError, match="Write it as"):
        parse_duration(typed)


@pytest.mark.parametrize("typed", [0, -1, "nan", "inf", "1,000", "", True, "9" * 400])
def test_an_unclear_budget_is_refused(typed):
    assert parse_dollars("$2.50") == parse_dollars(2.5) == 2.5
    with pytest.raises(ValueError, match="Write it as"):
        parse_dollars(typed)


def test_the_first_source_that_sets_a_limit_decides_it():
    sources = [{"ttl": "off"}, {"ttl": "1h", "budget": 2}, {"budget": 9}]
    terms = terms_from([LeaseConfig.model_validate(each) for each in sources])
    assert (terms.ttl_seconds, terms.budget, terms.idle_seconds) == (None, 2, 1800)


def test_a_model_price_that_equals_the_default_counts_only_if_the_user_wrote_it():
    written = terms_from([LeaseConfig(unknown_model_price=(30, 180))])
    assert Terms.model_validate_json(written.model_dump_json()).own_model_price == (30, 180)
    assert terms_from([LeaseConfig()]).own_model_price is None
    # As the released version stored them.
    assert Terms.model_validate_json('{"unknown_model_price": [30.0, 180.0]}').own_model_price is None
    assert Terms.model_validate_json('{"unknown_model_price": [0.0, 0.0]}').own_model_price == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--ttl", "5"], '"45m"'),
        (["--budget", "-3"], "above zero"),
        (["--template", "smal"], "There are: keyed, small"),
        (["--template", "keyed"], "sc secret set GH_TOKEN"),
        (["--dedicated"], "Add --on ec2"),
        (["--on", "ec2", "--runtime", "bubblewrap"], "run Docker"),
    ],
)
def test_a_bad_choice_makes_nothing(offline_laptop, arguments, words):
    offline_laptop.configure(tables='[templates.small]\n[templates.keyed]\nsecrets = ["GH_TOKEN"]')
    assert words in offline_laptop.refused("start", "-dy", *arguments)
    assert not offline_laptop.records()


def test_a_template_gives_its_rules_secrets_and_lease(laptop, world):
    for name in ("ONE_TOKEN", "OTHER_TOKEN"):
        laptop.sc("secret", "set", name, "--domain", "api.test", stdin=f"value-of-{name}")
    template = 'rules = ["docs.test GET"]\nsecrets = ["ONE_TOKEN"]\nlease = { ttl = "2h", budget = 3 }'
    laptop.write(".sc/config.toml", f"[templates.reader]\n{template}")

    laptop.start("--template", "reader", "--budget", "1")

    laptop.sc("secret", "set", "OTHER_TOKEN", "--domain", "api.test", stdin="a-rotated-value")
    assert laptop.inside("env | grep -o '^O.*_TOKEN'") == "ONE_TOKEN\n"
    laptop.inside("curl -fsS https://docs.test/; curl -sS -d x https://docs.test/")
    assert [request.method for request in world.seen("docs.test")] == ["GET"]
    status = laptop.status()
    assert (status["template"], status["budget"]) == ("reader", 1) and 3600 < status["seconds_left"] <= 7200
