"""A stand-in on loopback for the part of Confluent's REST API that serializers and we use."""

import json
import re
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext


class StandIn:
    def __init__(self, login=None, tls=None):
        self.schemas, self.subjects, self.asked = [], {}, []
        self.login = login
        self.like_karapace = False
        self.fault = None  # a status and a body to answer everything with
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def register(self, subject, schema):
        schema = {name: value for name, value in schema.items() if value not in (None, "AVRO")}
        if schema not in self.schemas:
            self.schemas.append(schema)
        number, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        return self._version(subject, versions.index(number) + 1)

    def answer(self, target, body, authorization):
        self.asked.append(target)
        path, query = urlsplit(target)[2:4]
        if self.fault:
            return self.fault
        if self.login and authorization != f"Basic {b64encode(self.login.encode()).decode()}":
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if path == "/schemas/types":
            return 200, ["JSON", "PROTOBUF", "AVRO"]
        if match := re.fullmatch(r"/schemas/ids/(\d+)", path):
            if not 0 < int(match[1]) <= len(self.schemas):
                return 404, {"error_code": 40403, "message": "Schema not found"}
            found = self.schemas[int(match[1]) - 1]
        elif match := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            found = self._version(unquote(match[1]), int(match[2]))
        elif body and (match := re.fullmatch(r"/subjects/([^/]+)(/versions)?", path)):
            return 200, self.register(unquote(match[1]), body)
        else:
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        if "format=serialized" in query and found.get("references") and self.like_karapace:
            return 500, {}
        return 200, found

    def _version(self, subject, version):
        number = self.subjects[subject][version - 1]
        return self.schemas[number - 1] | {"subject": subject, "version": version, "id": number}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.registry.answer(
            self.path, sent and json.loads(sent), self.headers.get("Authorization")
        )
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


VALUE = SerializationContext("views", MessageField.VALUE)
