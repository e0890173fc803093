"""Which addresses a fetch may connect to."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from doggedly.core.ports.sources import Access, SourceError

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Older Pythons call most of it global.


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        wrapped = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        return is_public(str(wrapped)) if wrapped else ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


def parse(url: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        parsed = base.join(url) if base else httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and 0 <= (parsed.port or 0) < 65536:
            return parsed.copy_with(fragment=None)
    except (httpx.InvalidURL, ValueError):
        pass
    raise SourceError(f"refused: {url[:200]} is not an http or https address")


async def resolve(url: httpx.URL, access: Access) -> list[str]:
    """The host's addresses, all allowed. Connect to these: a second look-up could give others."""
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        passing = getattr(error, "errno", None) == socket.EAI_AGAIN
        raise SourceError(f"the host {url.host} was not found", passing=passing) from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    host = f"[{url.host}]" if ":" in url.host else url.host
    allowed = access.private or host in access.hosts or f"{host}:{port}" in access.hosts
    if not allowed and not all(map(is_public, addresses)):
        raise SourceError(
            f"refused: {host} is a private address. "
            f"To allow it, pass --allow-host {host}:{port} or --allow-private"
        )
    return addresses
