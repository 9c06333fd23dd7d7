"""Who may call: API keys or, without them, only programs and pages of this machine."""

import hashlib
import hmac
import ipaddress
import re
from functools import lru_cache

from starlette.datastructures import Headers

from service.errors import CannotStart, Forbidden, Unauthorized
from service.settings import KEYLESS_OWNER, Settings


def check_exposure(settings: Settings) -> None:
    address = _address(settings.host)
    local = settings.host == "localhost" or (address is not None and address.is_loopback)
    if not (local or settings.owners or settings.allow_no_keys):
        raise CannotStart(
            f"Listening on {settings.host!r} without API keys would let anyone who reaches it read "
            "and delete everything. Set CLEARFIT_API_KEYS=name:secret, or opt out with "
            "--allow-no-keys (CLEARFIT_ALLOW_NO_KEYS=true)."
        )


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys = [(_digest(secret), name) for secret, name in settings.owners.items()]
        self._origins = settings.cors_origins
        self._hosts = {"localhost", *map(_hostname, settings.allowed_hosts)}

    def owner(self, headers: Headers) -> str:
        if not self._keys:
            return KEYLESS_OWNER
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        digest = _digest(secret.strip())
        names = [name for known, name in self._keys if hmac.compare_digest(known, digest)]
        if scheme.lower() != "bearer" or not names:
            fault = "The API key is not known." if secret else "An API key is needed."
            raise Unauthorized("unauthorized", f"{fault} Send Authorization: Bearer SECRET.")
        return names[0]

    def check_site(self, headers: Headers) -> None:
        """Without keys, any page that the user opens could otherwise reach this service.

        It could post a form from its own origin, or point its own DNS name at this machine.
        """
        if self._keys:
            return
        host = headers.get("host", "localhost").lower()
        name = _hostname(host)
        if name not in self._hosts and _address(name) is None:
            raise Forbidden(
                "foreign_host",
                f"Without API keys, the Host {name[:80]!r} is not answered. Use localhost, or "
                "add the name to CLEARFIT_ALLOWED_HOSTS.",
            )
        origin = headers.get("origin")
        if origin is None or headers.get("sec-fetch-site") == "same-origin":
            return
        origin = origin.lower()
        if origin.partition("://")[2] != host and not {origin, "*"} & set(self._origins):
            raise Forbidden(
                "foreign_origin",
                f"Pages at {origin[:80]!r} may not call this service. To allow them, add the "
                "origin to CLEARFIT_CORS_ORIGINS.",
            )


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def _hostname(host: str) -> str:
    return re.sub(r":[0-9]*$", "", host).strip("[]")


@lru_cache(16)
def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
