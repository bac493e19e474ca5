"""Certificates, as PEM files. Python's default contexts speak TLS 1.2 and 1.3 with forward secrecy only."""

import ssl
from abc import abstractmethod
from typing import Self

from pydantic import model_validator

from coronode.config.section import File, Section


class Tls(Section):
    certificate: File | None = None
    key: File | None = None  # None when the certificate's file holds it
    ca: File | None = None

    @abstractmethod
    def _bare_context(self) -> ssl.SSLContext: ...

    def context(self) -> ssl.SSLContext:
        context = self._bare_context()
        if self.certificate:
            context.load_cert_chain(self.certificate, self.key, password="")  # An encrypted key must not prompt.
        return context

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("a key needs its certificate")
        try:
            self.context()
        except OSError as error:
            raise ValueError(f"the files are not PEM certificates and their unencrypted key: {error}") from None
        return self


class ServerTls(Tls):
    """With `ca`, every caller must show a certificate signed by it."""

    certificate: File

    def _bare_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca)
        context.verify_mode = ssl.CERT_REQUIRED if self.ca else ssl.CERT_NONE
        return context


class ClientTls(Tls):
    """The destination's certificate must name its host, and be signed by `ca` or else by one that the system trusts."""

    def _bare_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca)
