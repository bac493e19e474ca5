"""Who may open an association, and which of their presentation contexts are accepted."""

import socket
from collections import defaultdict
from collections.abc import Iterable
from ipaddress import IPv6Address, ip_address, ip_network

from pydicom.uid import UID
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import ServiceClass, StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import uid_to_service_class

from coronode.config.settings import Caller
from coronode.series.syntaxes import CT_CLASSES, TRANSFER_SYNTAXES

# pynetdicom gives its base class for a SOP class that it does not know: a private, retired or new storage class.
SERVICES = (VerificationServiceClass, StorageServiceClass, ServiceClass)


def is_allowed(callers: tuple[Caller, ...], ae_title: str, address: str) -> bool:
    """An empty list, which the settings permit on loopback only, allows everyone."""
    return not callers or any(
        caller.ae_title == ae_title and (caller.host is None or _is_at(caller.host, address)) for caller in callers
    )


def _is_at(host: str, address: str) -> bool:
    peer = ip_address(address)
    if isinstance(peer, IPv6Address) and peer.ipv4_mapped:
        peer = peer.ipv4_mapped
    if "/" in host:
        return peer in ip_network(host)
    try:
        return any(peer == ip_address(found[4][0]) for found in socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        return False


def supported_contexts(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """Any storage class in any syntax, so that routing never fails."""
    syntaxes: dict[UID, list[UID]] = defaultdict(list)
    for context in proposed:
        if context.abstract_syntax and uid_to_service_class(context.abstract_syntax) in SERVICES:
            syntaxes[context.abstract_syntax] += context.transfer_syntax
    return [build_context(sop_class, list(_in_order(sop_class, offered))) for sop_class, offered in syntaxes.items()]


def _in_order(sop_class: UID, offered: list[UID]) -> list[UID]:
    """A sender that can convert a CT to a syntax that we decode must do so. Otherwise the reader is told why not."""
    decodable = [syntax for syntax in TRANSFER_SYNTAXES if syntax in offered]
    return decodable if decodable and sop_class in CT_CLASSES else list(dict.fromkeys(decodable + offered))
