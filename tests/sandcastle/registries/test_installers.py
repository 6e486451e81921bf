import pytest

from sandcastle.registries.installers import installers_for

PACKAGE = '[build-system]\n[project]\nname = "shop"\n'


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        ({"requirements.txt": "", "requirements-dev.txt": ""}, "-r requirements.txt -r requirements-dev.txt"),
        ({"requirements.txt": "", "pyproject.toml": "[project]\n"}, "pip install -r requirements.txt"),
        ({"requirements.txt": "", "pyproject.toml": "not toml"}, "pip install -r requirements.txt"),
        ({"pyproject.toml": f"\ufeff{PACKAGE}optional-dependencies.test = []\r\n"}, "install -e '.[test]'"),
        ({"pyproject.toml": f"{PACKAGE}optional-dependencies = 3\n"}, "install -e ."),
        (
            {"pyproject.toml": f"{PACKAGE}[dependency-groups]\ndev = []\ndocs = []"},
            "install -e . --group dev",
        ),
        ({"setup.py": ""}, "install -e ."),
        ({"poetry.lock": "", "pyproject.toml": PACKAGE}, "poetry install"),
        ({"pnpm-lock.yaml": "", "package.json": '{"packageManager": "pnpm@9.1.0+sha1.0"}'}, " pnpm@9.1.0"),
        ({"pnpm-lock.yaml": "", "package.json": '{"packageManager": "pnpm@$(id)"}'}, " pnpm"),
        ({"yarn.lock": "# By Yarn\r\n\r\n__metadata:\r\n"}, " @yarnpkg/cli-dist"),
        ({"yarn.lock": "# yarn lockfile v1\n"}, "yarn install --frozen-lockfile"),
    ],
)
def test_the_setup_fits_the_project(tmp_path, files, ending):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    [installer] = installers_for(tmp_path)
    assert any(command.endswith(ending) for command in installer.commands), installer.commands


def test_a_pyproject_that_only_configures_tools_installs_nothing(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.ruff]\n")
    assert installers_for(tmp_path) == []
