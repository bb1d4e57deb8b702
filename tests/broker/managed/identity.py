"""Stand-ins on loopback for an OAuth server, and for IAM's check of a signed request."""

import hashlib
import hmac
import json
import threading
import time
from base64 import b64decode, urlsafe_b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

CLIENT, SECRET = "signals", "hunter2+never:shown"
AWS_KEY, AWS_SECRET, REGION = "AKIDEXAMPLE", "aws-hunter2-never-shown", "eu-west-1"


def _text(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


class Identity(ThreadingHTTPServer):
    """`status` is the answer to every request for a token, if it is set."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.key = rsa.generate_private_key(65537, 2048)
        self.lifetime, self.status, self.granted, self.paths = 3600, None, [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def grant(self, form):
        now = int(time.time())
        claims = {"sub": CLIENT, "iss": self.url, "iat": now, "exp": now + self.lifetime + 1}
        claims |= {"aud": form.get("audience", "nobody"), "scope": form.get("scope", "none")}
        parts = {"alg": "RS256", "kid": "one"}, claims
        signed = ".".join(_text(json.dumps(part).encode()) for part in parts)
        signature = self.key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        self.granted.append(f"{signed}.{_text(signature)}")
        return {"access_token": self.granted[-1], "expires_in": self.lifetime}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if self.server.status:
            self._answer(self.server.status, {})
        elif list(map(unquote_plus, login.split(":"))) != [CLIENT, SECRET]:
            self._answer(401, {"error": "invalid_client", "error_description": f"not {login}"})
        else:
            assert form["grant_type"] == "client_credentials"
            self._answer(200, self.server.grant(form))

    def do_GET(self):
        self.server.paths.append(self.path)
        if self.path == "/keys":
            modulus = _text(self.server.key.public_key().public_numbers().n.to_bytes(256))
            self._answer(200, {"keys": [{"kty": "RSA", "kid": "one", "n": modulus, "e": "AQAB"}]})
        elif self.path.startswith("/iam/"):
            self._answer(200 if _well_signed(self.path.removeprefix("/iam/")) else 403, {})
        else:
            self._answer(404, {})

    def do_PUT(self):
        self.do_GET()

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def _well_signed(token):
    """By AWS Signature Version 4, for connecting to MSK in our region."""
    query = dict(parse_qsl(urlsplit(urlsafe_b64decode(token + "==").decode()).query))
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    scope = [query["X-Amz-Date"][:8], REGION, "kafka-cluster", "aws4_request"]
    request = ["GET", "/", urlencode(sorted(query.items()), quote_via=quote)]
    request += [f"host:kafka.{REGION}.amazonaws.com\n", "host", hashlib.sha256().hexdigest()]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{AWS_SECRET}".encode()
    for part in (
        *scope,
        "\n".join(["AWS4-HMAC-SHA256", query["X-Amz-Date"], "/".join(scope), digest]),
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature and query["Action"] == "kafka-cluster:Connect"
