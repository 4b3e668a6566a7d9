"""Answers three requests on a loopback port, which it prints, each in a thread."""

from socketserver import StreamRequestHandler, ThreadingTCPServer


class Shout(StreamRequestHandler):
    def handle(self) -> None:
        self.wfile.write(self.rfile.readline().upper())


with ThreadingTCPServer(("127.0.0.1", 0), Shout) as server:
    print("port", server.server_address[1], flush=True)
    for _ in range(3):
        server.handle_request()
