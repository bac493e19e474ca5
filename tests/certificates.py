"""Certificates for the TLS tests, made by OpenSSL."""

import subprocess

from tests import peers


def issue(folder, name, signed_by=None):
    """A CA's certificate, or one for loopback that the CA of that name signs. Returns it as TLS settings."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = [peers.program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    command += ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
    if signed_by:
        command += ["-CA", folder / f"{signed_by}.pem", "-CAkey", folder / f"{signed_by}.key"]
        command += ["-addext", "basicConstraints=critical,CA:FALSE", "-addext", f"subjectAltName=IP:{peers.LOOPBACK}"]
    else:
        command += ["-addext", "keyUsage=critical,keyCertSign"]
    subprocess.run(command, check=True, capture_output=True)
    return {"certificate": certificate, "key": key, "ca": folder / f"{signed_by or name}.pem"}


def dcmtk_options(tls):
    return ["--enable-tls", tls["key"], tls["certificate"], "--add-cert-file", tls["ca"]]
