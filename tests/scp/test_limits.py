"""Each limit, and senders that break off or stall."""

import resource
import socket
import zlib
from pathlib import Path

from pydicom import Dataset, uid
from pynetdicom.dsutils import encode

from tests import peers
from tests.node.harness import running
from tests.scp.receiving import (
    association,
    fragment,
    images,
    is_closed_by_peer,
    listening,
    pdu,
    raw_association,
    read_pdu,
    store,
)

CT = uid.CTImageStorage
P_DATA = 4
MEGABYTE = bytes(10**6)


def command(image):
    request = Dataset()
    request.update({"AffectedSOPClassUID": CT, "CommandField": 1, "MessageID": 1, "Priority": 0})
    request.update({"CommandDataSetType": 1, "AffectedSOPInstanceUID": image.SOPInstanceUID})
    return fragment(encode(request, True, True), is_command=True, is_last=True)


def status_of(answer):
    assert answer[0] == P_DATA
    return int.from_bytes(answer.partition(b"\0\0\0\x09\2\0\0\0")[2][:2], "little")


def test_a_nearly_full_disk_is_answered_with_a700_until_there_is_room(tmp_path, monkeypatch):
    with listening(tmp_path, {"min_free_gb": 1}) as node:
        monkeypatch.setattr(node.spool, "free_bytes", lambda: 10**9 + 100)
        assert store(node.port, *images()).Status == 0xA700
        assert not node.stored + node.partial
        monkeypatch.setattr(node.spool, "free_bytes", lambda: 2 * 10**9)
        assert store(node.port, *images()).Status == 0


def test_an_object_over_the_limit_is_rejected_and_the_association_goes_on(tmp_path):
    with listening(tmp_path, {"max_object_mb": 1}) as node, association(node.port, CT) as opened:
        answer = opened.send_c_store(*images(side=1024))
        assert (answer.Status, answer.ErrorComment) == (0xA701, "The object is larger than 1 MB")
        assert opened.send_c_store(*images(side=512)).Status == 0
        assert (len(node.stored), node.partial) == (1, [])


def test_a_study_takes_so_many_instances_and_any_repeats(tmp_path):
    first, second, third = images(3)
    with listening(tmp_path, {"max_instances": 2}) as node:
        sent = first, first, second, third, second, *images()
        assert [store(node.port, image).Status for image in sent] == [0, 0, 0, 0xA701, 0, 0]


def test_associations_over_the_limit_are_told_to_try_later(tmp_path):
    with listening(tmp_path, {"max_associations": 2}) as node:
        with raw_association(node.port, CT), raw_association(node.port, CT), association(node.port, CT) as third:
            assert third.acceptor.primitive.reason_str == "Local limit exceeded"
        peers.wait_for(lambda: peers.echoscu(node.port))


def test_health_checks_that_only_connect_use_up_no_association(tmp_path):
    with listening(tmp_path, {"max_associations": 1, "idle_timeout_s": 3600}) as node:
        for _ in range(10):
            socket.create_connection((peers.LOOPBACK, node.port)).close()
        peers.wait_for(lambda: peers.echoscu(node.port), deadline_s=20)  # sooner than a request times out


def test_a_peer_that_stalls_anywhere_is_dropped(tmp_path):
    (image,) = images()
    with listening(tmp_path, {"idle_timeout_s": 2}) as node:
        with (
            socket.create_connection((peers.LOOPBACK, node.port), peers.DEADLINE_S) as silent,
            raw_association(node.port, CT) as idle,
            raw_association(node.port, CT) as inside_a_pdu,
        ):
            inside_a_pdu.sendall(pdu(P_DATA, command(image) + fragment(b"ab")) + pdu(P_DATA, b"ab", length=1000))
            assert all(map(is_closed_by_peer, (silent, idle, inside_a_pdu)))
        peers.wait_for(lambda: not node.partial)


def test_a_connection_that_drops_inside_an_object_leaves_nothing(tmp_path):
    (image,) = images()
    with listening(tmp_path) as node:
        with raw_association(node.port, CT) as connection:
            connection.sendall(pdu(P_DATA, command(image) + fragment(encode(image, False, True)[:-10])))
            peers.wait_for(lambda: node.partial)
        peers.wait_for(lambda: not node.partial)
        assert not node.stored


def test_malformed_messages_end_their_association_and_no_other(tmp_path):
    (image,) = images()
    garbage = [
        b"GET / HTTP/1.1\r\n\r\n",
        pdu(P_DATA, b"", length=2**32 - 1),
        pdu(P_DATA, fragment(b"\xff" * 40, is_command=True, is_last=True)),
        pdu(P_DATA, fragment(bytes(50_000), is_command=True) * 3),
        pdu(P_DATA, fragment(b"no command", is_last=True)),
    ]
    with listening(tmp_path, {"idle_timeout_s": 3600}) as node:
        for message in garbage:
            with raw_association(node.port, CT) as connection:
                connection.sendall(message)
                assert is_closed_by_peer(connection)
        assert store(node.port, image).Status == 0


def test_huge_and_highly_deflated_objects_pass_under_a_memory_cap(tmp_path):
    (image,) = images()
    header = encode(image, False, True)
    deflater = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    bomb = deflater.compress(header) + deflater.flush(zlib.Z_FULL_FLUSH)
    bomb += (deflater.compress(MEGABYTE) + deflater.flush(zlib.Z_FULL_FLUSH)) * 200
    with running(tmp_path, limits={"max_object_mb": 150}, quiet_period_s=3600) as node:
        assert store(node.port, image).Status == 0
        status = dict(line.split(":", 1) for line in Path(f"/proc/{node.popen.pid}/status").read_text().splitlines())
        cap = int(status["VmData"].split()[0]) * 1024 + 100 * 10**6
        resource.prlimit(node.popen.pid, resource.RLIMIT_DATA, (cap, cap))
        for syntax, pieces, expected in [
            (uid.ExplicitVRLittleEndian, [header, *[MEGABYTE] * 140], 0),
            (uid.ExplicitVRLittleEndian, [header, *[MEGABYTE] * 200], 0xA701),
            (uid.DeflatedExplicitVRLittleEndian, [bomb], 0xA701),
        ]:
            with raw_association(node.port, CT, syntax) as connection:
                connection.sendall(pdu(P_DATA, command(image)))
                for piece in pieces:
                    connection.sendall(pdu(P_DATA, fragment(piece)))
                connection.sendall(pdu(P_DATA, fragment(b"\0\0", is_last=True)))
                assert status_of(read_pdu(connection)) == expected
        assert store(node.port, image).Status == 0
