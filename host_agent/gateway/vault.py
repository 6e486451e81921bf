"""Swaps placeholders for secrets, in requests to the domains that they are bound to."""

import base64
import binascii
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from mitmproxy import http

from host_agent.api.settings import Secret
from host_agent.gateway.scrubber import echoes_of


@dataclass
class Swaps:
    used: set[str] = field(default_factory=set)
    not_swapped: dict[str, str] = field(default_factory=dict)
    """Why, by the secret's name."""
    echoes: dict[bytes, bytes] = field(default_factory=dict)
    """What to scrub from the reply."""


def basic_credentials(header: bytes) -> bytes | None:
    """The `user:password` in a Basic authorization header."""
    scheme, _, encoded = header.partition(b" ")
    try:
        return base64.b64decode(encoded.strip(), validate=True) if scheme.lower() == b"basic" else None
    except binascii.Error:
        return None


class Vault:
    def __init__(self, secrets: list[Secret], placeholders: Mapping[str, str]) -> None:
        self.secrets = {secret.name: secret for secret in secrets}
        self.placeholders = {name: placeholders[name] for name in self.secrets}
        self._echoes: dict[str, dict[bytes, bytes]] = {}
        for secret in secrets:
            for domain in secret.domains:
                self._echoes.setdefault(domain, {}).update(echoes_of(secret.value, placeholders[secret.name]))

    def variables(self) -> dict[str, str]:
        """What the sandbox's environment holds in place of the secrets."""
        aliases = {alias: self.placeholders[s.name] for s in self.secrets.values() for alias in s.aliases}
        return aliases | self.placeholders

    def bound_to(self, domain: str) -> dict[str, str]:
        """The placeholders of a domain's secrets, by name."""
        return {name: self.placeholders[name] for name, s in self.secrets.items() if domain in s.domains}

    def swap(self, request: http.Request, withheld: Mapping[str, str]) -> Swaps:
        """Changes `request`, which is about to go to `request.host`, over verified TLS if it is https."""
        swaps = Swaps(echoes=dict(self._echoes.get(request.host, {})))
        for name, secret in self.secrets.items():
            placeholder = self.placeholders[name].encode()
            obstacle = withheld.get(name) or _obstacle(secret, request)
            fields = tuple(
                (
                    key,
                    _swap_header(value, placeholder, secret.value.encode(), {} if obstacle else swaps.echoes),
                )
                for key, value in request.headers.fields
            )
            in_headers, in_url = fields != request.headers.fields, placeholder in request.data.path
            if obstacle and (in_headers or in_url):
                swaps.not_swapped[name] = obstacle
                continue
            if in_headers:
                request.headers.fields = fields
                swaps.used.add(name)
            if in_url and secret.in_url:
                request.data.path = request.data.path.replace(
                    placeholder, quote(secret.value, safe="").encode()
                )
                swaps.used.add(name)
            elif in_url:
                swaps.not_swapped[name] = f"it is in the URL, which needs `sc secret set {name} --in-url`"
        return swaps


def _obstacle(secret: Secret, request: http.Request) -> str | None:
    if request.host not in secret.domains:
        return f"it is bound to {', '.join(secret.domains)}, not {request.host}"
    if request.scheme != "https":
        return "plain HTTP does not prove the destination; use https"
    if not secret.value.isprintable():
        return "its value has a line break or control character, which a header cannot carry"
    return None


def _swap_header(header: bytes, placeholder: bytes, value: bytes, echoes: dict[bytes, bytes]) -> bytes:
    credentials = basic_credentials(header)
    if credentials and placeholder in credentials:
        swapped = base64.b64encode(credentials.replace(placeholder, value))
        sent = base64.b64encode(credentials)
        echoes[swapped] = echoes.get(sent, sent)  # an earlier secret may already be in it
        return b"Basic " + swapped
    return header.replace(placeholder, value)
