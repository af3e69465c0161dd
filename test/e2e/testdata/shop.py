"""One instance of a shop's frontend or API. Usage: shop.py ADDRESS BUILD

The build 412 fails every request but the health check, and 413 declines every checkout with a 200.
"""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

address, build = sys.argv[1:]
checkouts = {"paid": 0, "declined": 0}
lock = threading.Lock()


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # One write for each reply.

    def do_GET(self):
        if self.path == "/metrics":
            self.reply(200, "".join(f'checkouts_total{{result="{r}"}} {n}\n' for r, n in checkouts.items()))
        elif build == "412" and not self.path.endswith("/up"):
            self.reply(500, "no such template")
        else:
            self.reply(200, build)

    def do_POST(self):
        result = "declined" if build == "413" else "paid"
        with lock:
            checkouts[result] += 1
        self.reply(200, result)

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Revision", build)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 128
host, port = address.split(":")
server = ThreadingHTTPServer((host, int(port)), Shop)
print("serving", flush=True)
server.serve_forever()
