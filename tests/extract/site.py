"""A news site on loopback. Its stories, and everyone in them, are invented."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STORIES = {
    "comet": (
        "Astronomers find water on a distant comet",
        "Astronomers at the Halvard Institute have found water ice on a comet far beyond the "
        "planets, using a new telescope in Norway.",
        "Mara Quillon, who led the study, said that the ice is older than the sun. Quillon and "
        "her colleagues watched the comet for two years before they published the discovery.",
        "The Halvard Institute now plans a spacecraft to sample it. Quillon hopes for a launch "
        "within ten years.",
    ),
    "final": (
        "Late goal settles the cup final",
        "Puddleton Rovers won the cup final on Saturday with a goal in the last minute of extra "
        "time, in front of forty thousand football fans in Portugal.",
        "The striker Tobin Ashgrove scored twice, and the goalkeeper saved a penalty. Ashgrove "
        "said after the match that the coach had never stopped believing in the team.",
        "Puddleton Rovers return to the league next week.",
    ),
}


def meta(name, content):
    return f'<meta property="{name}" content="{content}">'


def article(headline, *paragraphs, head=""):
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return (
        f"<html><head><title>{headline}</title>{head}</head><body>"
        '<nav><a href="/">The Invented Courier</a> <a href="/shop">Visit Zanzibar</a></nav>'
        f"<article><h1>{headline}</h1>{body}</article>"
        "<footer>All of this is fiction.</footer></body></html>"
    )


class Site:
    """`pages` maps a path to HTML or to (status, headers, body). Queries are ignored."""

    def __init__(self, address="127.0.0.1"):
        self.pages = {f"/{name}": article(*story) for name, story in STORIES.items()}
        self.requests, self.headers = [], []
        self.held = set()  # paths that are not answered until `release` is set
        self.release = threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site._answer(self)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_):
                """Clients hang up on purpose."""

        self._server = Server((address, 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://{address}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request):
        self.requests.append(request.path)
        self.headers.append(request.headers)
        path = request.path.partition("?")[0]
        if path in self.held:
            self.release.wait()
        page = self.pages.get(path, (404, {}, b""))
        status, headers, body = (200, {}, page.encode()) if isinstance(page, str) else page
        request.send_response(status)
        for name, value in ({"Content-Type": "text/html"} | headers).items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(body)


def redirect(location):
    return 302, {"Location": location}, b""
