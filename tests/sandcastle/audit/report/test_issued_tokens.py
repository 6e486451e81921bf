from sandcastle.audit.report.network import Network


def test_an_issued_token_is_listed_with_the_secrets_and_is_no_request():
    network = Network()
    entry = {"id": 1, "time": "2025-01-01T00:00:00Z", "kind": "token", "domain": "a.test"}
    assert entry["kind"] in network.KINDS
    network.take(entry | {"verdict": "allow", "reason": "the cookie sid was issued"})
    reached, _, secrets = network.sections()
    assert [line.text for line in secrets.lines] == ["issued 1 token, replaced with placeholders"]
    assert not reached.lines and not network.gaps()
