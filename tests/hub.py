"""A model hub on this machine, whose downloads never end."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def slow_hub(folder):
    """Gives the environment for a process that should use it, with empty caches in `folder`."""
    closed = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", f'"{"b" * 64}"')
            self.send_header("Content-Length", str(10**6))
            self.end_headers()

        def do_GET(self):
            if "/resolve/" not in self.path:
                return self.send_error(404)
            self.do_HEAD()
            with suppress(OSError):
                while not closed.wait(0.05):
                    self.wfile.write(b"x")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HUB_CACHE": str(folder / "hub"),
                "HF_HUB_OFFLINE": "0",
                "XDG_CACHE_HOME": str(folder),
                "NO_PROXY": "127.0.0.1",
            }
        finally:
            closed.set()
            server.shutdown()
