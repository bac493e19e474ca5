"""Debian's Chromium, driven by Playwright. It can reach loopback and nothing else."""

from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from tests.loopback_only import LOOPBACK
from tests.peers import DEADLINE_S, program

OFFLINE = [
    "--disable-background-networking",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]


@contextmanager
def chromium(*options):
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program("chromium"), args=[*OFFLINE, *options])) as browser,
    ):
        yield browser


def new_page(browser, base_url, **options):
    page = browser.new_page(base_url=base_url, reduced_motion="reduce", **options)
    page.set_default_timeout(DEADLINE_S * 1000)
    return page
