"""A web server on loopback."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def served(folder, **faults):
    """Yields the address, and a list that grows by each request's first line. `faults` answer for the named files."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            faults.get(self.path[1:], SimpleHTTPRequestHandler.do_GET)(self)

        def log_message(self, *_):
            requests.append(self.requestline)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
