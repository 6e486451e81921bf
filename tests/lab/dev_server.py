"""`dev_server.py ADDRESS PORT`, in a sandbox: a web server that tells what reached it. It logs to ~/seen."""

import hashlib
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

released = threading.Event()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        with (Path.home() / "seen").open("a") as log:
            print(self.command, self.path, file=log)
        special = {"/events": self.events, "/echo": self.echo, "/garbage": self.garbage, "/full": self.full}
        special.get(self.path, self.describe)()

    do_GET = do_POST = answer

    def describe(self):
        if self.path == "/release":
            released.set()
        digest = hashlib.sha256()
        for piece in self.body():
            digest.update(piece)
        told = {"sandbox": socket.gethostname(), "headers": dict(self.headers), "sha256": digest.hexdigest()}
        body = json.dumps(told | {"client_port": self.client_address[1]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("Content-Type", "text/plain")
        self.send_header("Access-Control-Allow-Origin", self.headers.get("Origin", "*"))
        self.send_header("Access-Control-Allow-Credentials", "true")
        if self.path == "/login":
            self.send_header("Set-Cookie", "session=1")
            self.send_header("Set-Cookie", "wide=1; Domain=localhost")
        self.end_headers()
        self.wfile.write(body)

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    def last_word(self, data):
        self.wfile.write(data)
        self.close_connection = True

    def events(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: first\n\n")
        released.wait()
        released.clear()
        self.last_word(b"data: second\n\n")

    def echo(self):
        self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello ")
        self.last_word(self.rfile.read())

    def garbage(self):
        self.last_word(b"\x00\xff not HTTP\r\n\r\n")

    def full(self):
        self.last_word(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


if __name__ == "__main__":
    ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
