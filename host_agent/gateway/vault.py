"""Swaps placeholders for secrets, in requests to the domains that they are bound to."""

import base64
import binascii
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote_to_bytes

from mitmproxy import http

from host_agent.api.settings import Secret
from host_agent.gateway.issued_tokens import IssuedToken
from host_agent.gateway.scrubber import echoes_of


@dataclass
class Swaps:
    used: set[str] = field(default_factory=set)
    not_swapped: dict[str, str] = field(default_factory=dict)
    """Why, by the secret's name."""
    echoes: dict[bytes, bytes] = field(default_factory=dict)
    """What to scrub from the reply."""
    token_echoes: dict[bytes, bytes] = field(default_factory=dict)
    """The same for the issued tokens that were sent, which may be forgotten before the reply comes."""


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

    def swap(
        self, request: http.Request, withheld: Mapping[str, str], issued: Iterable[IssuedToken] = ()
    ) -> Swaps:
        """Changes `request`, which is about to go to `request.host`, over verified TLS if it is https."""
        swaps = Swaps(echoes=dict(self._echoes.get(request.host, {})))
        for token in issued:
            self._swap_one(request, token, withheld, swaps)
        for secret in self.secrets.values():
            self._swap_one(request, secret, withheld, swaps)
        return swaps

    def obstacle(
        self, names: Iterable[str], request: http.Request, withheld: Mapping[str, str]
    ) -> str | None:
        """Why the request may not be given what comes of these secrets, if it may not."""
        reasons = (withheld.get(name) or _obstacle(self.secrets[name], request) for name in names)
        return next(filter(None, reasons), None)

    def _swap_one(
        self, request: http.Request, hidden: Secret | IssuedToken, withheld: Mapping[str, str], swaps: Swaps
    ) -> None:
        """An issued token goes only where all the secrets that it came from may."""
        if isinstance(hidden, Secret):
            names, placeholder, echoes = [hidden.name], self.placeholders[hidden.name], swaps.echoes
        else:
            names, placeholder, echoes = list(hidden.issuer.secrets), hidden.placeholder, swaps.token_echoes
        obstacle = self.obstacle(names, request, withheld)
        sought, value = placeholder.encode(), hidden.value
        fields = tuple(
            (key, _swap_header(header, sought, value.encode(), {} if obstacle else echoes))
            for key, header in request.headers.fields
        )
        quoted = quote(placeholder, safe="").encode()
        in_headers, in_url = fields != request.headers.fields, quoted in request.data.path
        if obstacle and (in_headers or in_url):
            swaps.not_swapped |= dict.fromkeys(names, obstacle)
            return
        if in_url and (barred := [name for name in names if not self.secrets[name].in_url]):
            for name in barred:
                swaps.not_swapped[name] = f"it is in the URL, which needs `sc secret set {name} --in-url`"
            in_url = False
        if in_headers:
            request.headers.fields = fields
        if in_url:
            request.data.path = request.data.path.replace(quoted, quote(value, safe="").encode())
        if in_headers or in_url:
            swaps.used.update(names)
            if isinstance(hidden, IssuedToken):
                echoes |= hidden.echoes


def searched_parts(request: http.Request) -> list[bytes]:
    """Where a placeholder may be swapped."""
    values = [value for _, value in request.headers.fields]
    return [unquote_to_bytes(request.data.path), *values, *filter(None, map(basic_credentials, values))]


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
