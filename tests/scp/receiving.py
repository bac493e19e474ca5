"""A receiver by itself, in the test's own process, and senders that can misbehave."""

import socket
from contextlib import contextmanager
from dataclasses import dataclass

from pydicom.uid import ExplicitVRLittleEndian
from pynetdicom import AE, build_context

from coronode.config.settings import Settings
from coronode.scp.arrivals import Arrivals
from coronode.scp.receiver import Receiver
from coronode.scp.spool import Spool
from coronode.series.writing import ct_datasets
from tests import peers
from tests.node.quick import tiny_ct


@dataclass
class Listening:
    port: int
    spool: Spool
    receiver: Receiver

    @property
    def stored(self):
        return sorted(self.spool.root.glob("studies/*/*/*"))

    @property
    def partial(self):
        return list(self.spool.incoming.iterdir())


@contextmanager
def listening(folder, limits=None, **receiver):
    port = peers.free_port()
    limits = {"min_free_gb": 0, **(limits or {})}
    settings = Settings(data_dir=folder / "data", receiver={"port": port, **receiver}, limits=limits)
    spool = Spool(settings.data_dir)
    spool.prepare()
    server = Receiver(settings, spool, Arrivals())
    with server.listening():
        yield Listening(port, spool, server)


def images(count=1, side=8, **attributes):
    return ct_datasets(tiny_ct(count, side), **attributes)


@contextmanager
def association(port, sop_class, syntax=ExplicitVRLittleEndian):
    opened = AE("PACS").associate(peers.LOOPBACK, port, [build_context(sop_class, syntax)], ae_title="CORONODE")
    try:
        yield opened
    finally:
        opened.release()


def store(port, dataset):
    """The status that the node answers with."""
    with association(port, dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID) as opened:
        return opened.send_c_store(dataset)


def _item(kind, value):
    return bytes([kind, 0]) + len(value).to_bytes(2) + value


def pdu(kind, body, length=None):
    return bytes([kind, 0]) + (length or len(body)).to_bytes(4) + body


def fragment(data, is_command=False, is_last=False):
    return (len(data) + 2).to_bytes(4) + bytes([1, is_command + 2 * is_last]) + data


@contextmanager
def raw_association(port, sop_class, syntax=ExplicitVRLittleEndian):
    """A socket on which context 1 is accepted."""
    context = _item(0x20, b"\1\0\0\0" + _item(0x30, sop_class.encode()) + _item(0x40, syntax.encode()))
    user = _item(0x50, _item(0x51, bytes(4)) + _item(0x52, b"1.2.3"))
    titles = b"\0\1\0\0" + b"CORONODE".ljust(16) + b"PACS".ljust(16) + bytes(32)
    with socket.create_connection((peers.LOOPBACK, port), peers.DEADLINE_S) as connection:
        connection.sendall(pdu(1, titles + _item(0x10, b"1.2.840.10008.3.1.1.1") + context + user))
        assert read_pdu(connection)[0] == 2
        yield connection


def read_pdu(connection):
    with connection.makefile("rb", buffering=0) as stream:
        head = stream.read(6)
        return head + stream.read(int.from_bytes(head[2:]))


def is_closed_by_peer(connection):
    try:
        while connection.recv(4096):
            pass
    except ConnectionError:
        pass
    return True
