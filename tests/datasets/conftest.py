import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fair_analysis.datasets.download import Downloaded


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path.lstrip("/")
        site.asked.append(name)
        if name not in site.files:
            self.send_error(404)
            return
        content = site.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        cut = int(len(content) * site.pause_at)
        self.wfile.write(content[:cut])
        site.paused.set()
        site.go_on.wait(60)
        if not site.hangs_up:
            self.wfile.write(content[cut:])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A web server on loopback, which stands in for every dataset's address, and an empty cache."""
    from fair_analysis.datasets import adult, bios, compas, moji  # noqa: F401

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *arguments: None  # The tests kill its clients.
    server.files, server.asked, server.pause_at, server.hangs_up = {}, [], 0.5, False
    server.paused, server.go_on = threading.Event(), threading.Event()
    server.go_on.set()
    server.url, server.cache = f"http://127.0.0.1:{server.server_port}", tmp_path / "cache" / "datasets"
    monkeypatch.setenv("FAIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for dataset in Downloaded.__subclasses__():
        monkeypatch.setattr(dataset, "address", server.url)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.go_on.set()
    server.shutdown()
    server.server_close()
