"""The AWS config and credentials files that the sandbox reads."""

from collections.abc import Mapping, Sequence

from host_agent.api.aws import CONFIG_FILE, CREDENTIALS_FILE, LentProfile, Loan

_NO_SECRET = "sandcastlePlaceholderThatSignsNothing000"


def profile_files(profiles: Sequence[LentProfile], loans: Mapping[str, Loan]) -> dict[str, str]:
    named = {profile.name: profile for profile in profiles}
    if len(profiles) == 1:
        named["default"] = profiles[0]
    config, credentials = "", ""
    for name, profile in named.items():
        region = loans.get(profile.name, Loan()).region
        config += "[default]\n" if name == "default" else f"[profile {name}]\n"
        config += f"region = {region}\n" if region else ""
        credentials += (
            f"[{name}]\naws_access_key_id = {profile.placeholder}\naws_secret_access_key = {_NO_SECRET}\n"
        )
    return {CONFIG_FILE: config, CREDENTIALS_FILE: credentials}
