"""The OHIF viewer in Chromium, reading from an Orthanc. `.ci/install-viewer` fetches it."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.browser import chromium, new_page
from tests.loopback_only import LOOPBACK

DIST = Path(__file__).parents[2] / ".peers/ohif/dist"
CONFIG = {
    "routerBasename": None,
    "extensions": [],
    "modes": [],
    "showStudyList": True,
    "maxNumberOfWebWorkers": 1,
    "showWarningMessageForCrossOrigin": False,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": {
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "omitQuotationForMultipartRequest": True,
            },
        }
    ],
}
SOFTWARE_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]


class Site(SimpleHTTPRequestHandler):
    """The viewer's files, and Orthanc's DICOMweb on the same origin."""

    def do_GET(self):
        path = urlsplit(self.path).path
        if path.startswith("/dicom-web/"):
            answer = self.server.orthanc.request("GET", self.path, headers={"Accept": self.headers["Accept"]})
            self.reply(answer.headers["Content-Type"], answer.content)
        elif path == "/app-config.js":
            self.reply("text/javascript", f"window.config = {json.dumps(CONFIG)}".encode())
        else:
            self.path = "/index.html" if path == "/viewer" else path
            super().do_GET()

    def reply(self, content_type, body):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def viewer(orthanc):
    """Yields a browser page whose base URL is the viewer's."""
    assert DIST.is_dir(), "Run .ci/install-viewer first"
    with (
        ThreadingHTTPServer((LOOPBACK, 0), partial(Site, directory=DIST)) as server,
        chromium(*SOFTWARE_WEBGL) as browser,
    ):
        server.orthanc = orthanc
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = new_page(browser, f"http://{LOOPBACK}:{server.server_port}")
            page.add_init_script("""localStorage.setItem("shownTours", '["basicViewerTour"]')""")
            yield page
        finally:
            server.shutdown()
