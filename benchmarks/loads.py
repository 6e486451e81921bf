"""What is timed. Each is timed from within, so that no contender pays for starting, and checks its result."""

from benchmarks import origin

_REQUESTS = 2000
_CURL = 'curl -sS --no-progress-meter -H "Authorization: Bearer $TOKEN" -o /dev/null'
_CURL += " -w '%{http_code}:%{size_download} '"


def _timed(run, command, before=""):
    began, *printed, ended = run(f"{before}\necho $EPOCHREALTIME\n{command}\necho ' ' $EPOCHREALTIME").split()
    return float(ended) - float(began), printed


def requests_per_second(run, domain):
    seconds, replies = _timed(run, f"{_CURL} -Z --parallel-max 16 'https://{domain}/small?[1-{_REQUESTS}]'")
    assert replies == [f"200:{origin.SMALL_BYTES}"] * _REQUESTS, set(replies)
    return _REQUESTS / seconds


def megabytes_per_second(run, url):
    seconds, replies = _timed(run, f"{_CURL} {url}")
    assert replies == [f"200:{origin.BULK_BYTES}"], replies
    return origin.BULK_BYTES / 1e6 / seconds


def npm_ci_seconds(run):
    project = f"""
        cd $(mktemp -d -p .); trap "rm -rf $PWD" EXIT
        curl -fsS -O https://{origin.PLAIN}/package.json -O https://{origin.PLAIN}/package-lock.json"""
    install = "npm ci --no-audit --no-update-notifier --cache cache >&2; ls node_modules | wc -l"
    seconds, [installed] = _timed(run, install, project)
    assert int(installed) == origin.PACKAGES
    return seconds
