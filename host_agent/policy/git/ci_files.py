"""Which files of a repository define its CI. The push gate and the laptop's warnings share this list."""

import fnmatch
import re

# From the top of the repository. A folder stands for everything in it.
_AT_THE_TOP = """
    .github/workflows .github/actions
    .gitea/workflows .gitea/actions .forgejo/workflows .forgejo/actions .depot/workflows .depot/actions
    .gitlab-ci* .gitlab/ci .gitlab/*.yml .gitlab/*.yaml
    bitbucket-pipelines.yml bitbucket-pipelines.yaml .bitbucket/pipelines bamboo-specs
    .azure-pipelines* azure-pipelines .azuredevops/*.yml .azuredevops/pipelines .pipelines .vsts-ci.yml
    .buildkite buildkite/pipeline.* buildkite.yml buildkite.yaml buildkite.json
    .ci .circleci .jenkins .teamcity .tekton .semaphore .harness .woodpecker* .rwx .eas/workflows
    .travis.yml .drone.* .cirrus.* appveyor.yml .appveyor.yml .builds .build.yml .prow .prow.yaml
    zuul.d .zuul.d zuul.yaml .zuul.yaml codemagic.yaml bitrise.yml codefresh.yml cloudbuild.json
"""
# A job can be pointed at these in any folder.
_IN_ANY_FOLDER = """
    Jenkinsfile Jenkinsfile[._-]* *.jenkinsfile action.yml action.yaml *.gitlab-ci.yml
    azure-pipelines*.yml azure-pipelines*.yaml cloudbuild*.yml cloudbuild*.yaml buildspec*.yml buildspec*.yaml
"""


def _any_of(patterns: set[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, sorted(patterns))), re.IGNORECASE)


_TOP = set(_AT_THE_TOP.split())
_TOP_NAME = _any_of({each for each in _TOP if "/" not in each})
_TOP_PATH = _any_of({each for each in _TOP if "/" in each})
_TOP_FOLDERS = {each.partition("/")[0] for each in _TOP if "/" in each}
_FILE_NAME = _any_of(set(_IN_ANY_FOLDER.split()))


def defines_ci(path: str) -> bool:
    """`path` is that of a file, link or submodule. Case is ignored, as some runners' disks ignore it."""
    parts = path.split("/")
    return bool(
        _FILE_NAME.match(parts[-1])
        or _TOP_NAME.match(parts[0])
        or _TOP_PATH.match("/".join(parts[:2]))
        or path.casefold() in _TOP_FOLDERS  # a link or submodule in place of `.github`
    )
