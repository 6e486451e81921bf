import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandcastle.ports.hostnames import choose_repo_label

ID = "0123456789ab"


@pytest.mark.parametrize(
    ("name", "repo", "taken", "label"),
    [
        ("box", "shop", [], "shop"),
        ("box", "My_Shop.io", [], "my-shop-io"),
        ("box", "Café", [], "cafe"),
        ("box", "商店", [], "repo"),
        ("box", "shop", ["box-shop"], "shop-0123"),
        ("box", "shop", ["box-shop", "box-shop-0123"], "shop-01234"),
        ("a", "b-c", ["a-b-c"], "b-c-0123"),
        ("n" * 40, "a-very-long-one-indeed", [], "a-very-long-one"),
    ],
)
def test_the_repositorys_part_of_a_name(name, repo, taken, label):
    assert choose_repo_label(name, repo, ID, taken) == label


@given(st.from_regex(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", fullmatch=True), st.text())
def test_any_names_give_valid_and_distinct_labels(name, repo):
    taken = []
    for _ in range(3):
        taken.append(f"{name}-{choose_repo_label(name, repo, ID, taken)}")
        assert re.fullmatch(r"[a-z0-9-]{1,62}[a-z0-9]", f"65535-{taken[-1]}")
    assert len(set(taken)) == 3
