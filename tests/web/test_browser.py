"""The page of a real node in Chromium. Screenshots are left in each test's folder."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pydicom
import pytest
from playwright.sync_api import expect

from tests import peers
from tests.browser import chromium, new_page
from tests.web.harness import HOSTILE_TEXT

SHOWN_NAME = "Müller-Ñandú<script>alert(1)</script>, <i>\"Zoë' &amp; / 山田, 太郎"

expect.set_options(timeout=peers.DEADLINE_S * 1000)


@pytest.fixture(scope="module")
def tab(site):
    with chromium("--disable-gpu") as browser:
        yield new_page(browser, site.url, viewport={"width": 1280, "height": 800})


@pytest.fixture
def page(tab, site, tmp_path):
    """Signed in. The console would tell of a missing asset, or of anything that the page's policy had to block."""
    if not tab.context.cookies():
        tab.goto("/login")
        sign_in(tab, site.secret)
    complaints = []

    def note(message):
        if message.type == "error" and not any(f"status of {code}" in message.text for code in (401, 403)):
            complaints.append(message.text)

    tab.on("console", note)
    yield tab
    tab.remove_listener("console", note)
    tab.screenshot(path=tmp_path / "page.png")
    assert complaints == []


def sign_in(page, secret):
    page.get_by_label("Login secret").fill(secret)
    press(page, "Sign in")


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def find(page, text):
    page.get_by_role("searchbox").fill(text)
    press(page, "Find")


def wait_until_it_stops_reloading(page):
    page.locator("html:not(:has(meta[http-equiv=refresh])) footer").wait_for()


def accessions(page):
    return page.locator("#studies .key").all_inner_texts()


def test_a_link_leads_through_the_login_to_its_study(page, site):
    page.goto("/")
    press(page, "Sign out")
    page.goto(f"/studies/{site.case.accession}")
    assert "Müller" not in page.content()
    sign_in(page, "not the secret")
    expect(page.get_by_role("alert")).to_have_text("That is not the login secret.")
    sign_in(page, site.secret)
    expect(page.locator("h1")).to_have_text(SHOWN_NAME)
    assert page.evaluate("document.cookie") == ""


def test_markup_and_accents_in_headers_stay_text(page, site):
    for path, texts in {
        "/": [SHOWN_NAME, HOSTILE_TEXT, "ID<i>77"],
        f"/studies/{site.done.id}": [SHOWN_NAME, HOSTILE_TEXT, "ID<i>77"],
        "/rejections": ["<b id=injected>@127.0.0.1", "<i>OTHER"],
        '/?q="><b id=injected>': ['"><b id=injected>', "No study matches"],
    }.items():
        page.goto(path)
        shown = page.locator("main").inner_text()
        assert [text for text in texts if text not in shown] == []
        assert page.locator("script, i, #injected").count() == 0


def test_the_list_shows_reasons_and_the_health_of_each_part(page, site):
    page.goto("/")
    expect(page.locator("tr", has_text=site.skipped.accession)).to_contain_text(site.skipped.reason)
    expect(page.locator("tr", has_text=site.done.accession)).to_contain_text("1 undelivered")
    for tile, text in [
        ("Queue", "Idle"),
        ("Disk", "B free"),
        ("To pacs", "Taking results"),
        ("To reporting", "Unreachable"),
        ("To reporting", "1 waiting"),
    ]:
        expect(page.get_by_role("region", name=tile)).to_contain_text(text)


def test_five_thousand_studies_are_paged_filtered_and_searched(page, site):
    page.goto("/")
    expect(page.get_by_label("Pages")).to_contain_text("Page 1 of 101 · 5,002 studies")
    assert accessions(page)[2:] == [f"OLD{number:04}" for number in range(48)]
    press(page, "Oldest", "link")
    assert accessions(page) == ["OLD4998", "OLD4999"]
    press(page, "done 1", "link")
    assert accessions(page) == [site.case.accession]
    page.goto("/")
    press(page, "undelivered 1", "link")
    assert accessions(page) == [site.case.accession]
    find(page, " old43")
    press(page, "Older", "link")
    assert accessions(page) == [f"OLD{number}" for number in range(4350, 4400)]


def test_a_study_is_found_by_accession_with_its_pictures_table_and_downloads(page, site):
    page.goto("/")
    find(page, site.case.accession)
    press(page, site.case.accession, "link")
    for name in "summary", "LAD":
        picture = page.get_by_alt_text(name)
        picture.scroll_into_view_if_needed()
        expect(picture).to_have_js_property("naturalWidth", 4)
    rows = [row.split() for row in page.locator(".segments tbody tr").all_inner_texts()]
    assert len(rows) == 16
    assert rows[4] == ["LM", "seen", "90.0", "1.0", "1.0"]
    assert rows[0][:3] == ["pRCA", "not", "visualized"]
    page.get_by_text("Analysed in").click()
    expect(page.get_by_text("Finding the vessel")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="sr.dcm").click()
    assert (
        pydicom.dcmread(download.value.path()).SOPInstanceUID == site.case.received(site.pacs, "SR")[0].SOPInstanceUID
    )


def test_retry_and_resend_reach_the_node(page, site):
    analyses, sendings = site.analyses(), site.sendings()
    page.goto(f"/studies/{site.done.id}")
    press(page, "Retry")
    peers.wait_for(lambda: site.analyses() == analyses + 1)
    wait_until_it_stops_reloading(page)
    assert page.locator("#state").inner_text().split() == ["done", "1", "undelivered"]

    page.get_by_label("Destination").select_option("pacs")
    press(page, "Resend")
    peers.wait_for(lambda: site.sendings() == sendings + 1)
    wait_until_it_stops_reloading(page)
    assert "4 of 4 sent" in page.locator(".delivery", has_text="pacs").inner_text()
    assert "Cannot connect" in page.locator(".delivery", has_text="reporting").inner_text()


def test_a_form_on_another_port_of_this_host_does_nothing(page, site, tmp_path):
    """The hardest case: to a cookie, it is the same site."""
    form = f'<form method=post action="{site.url}/studies/{site.done.id}/retry"><button>Win</button></form>'
    (tmp_path / "index.html").write_text(f'<link rel=icon href="data:,">{form}')
    before = site.node.log.count("retried")
    with ThreadingHTTPServer((peers.LOOPBACK, 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://{peers.LOOPBACK}:{other.server_port}")
            press(page, "Win")
        finally:
            other.shutdown()
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    assert site.node.log.count("retried") == before
