"""A real loopback server that speaks OpenAI's chat protocol and says what a test scripts."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Loopback:
    """Calls `self.handle(request)` for each request."""

    def __init__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with contextlib.suppress(ConnectionError):
                    owner.handle(self)

            do_POST = do_GET

            def answer(self, status, body, headers=()):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                defaults = {"Content-Type": "application/json", "Content-Length": len(data)}
                for name, value in (defaults | dict(headers)).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def stream(self, chunks, done=True):
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for chunk in chunks:
                    self.wfile.write(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode())
                self.wfile.write(b"data: [DONE]\n\n" * done)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def fence(code, why="Here is the change.", language="python"):
    return f"{why}\n\n```{language}\n{code.strip(chr(10))}\n```\n"


class ModelServer(Loopback):
    """Each entry of `script` is a reply's text, or a function that answers the request itself.

    They are used in order of arrival, and the last one is repeated.
    """

    def __init__(self):
        super().__init__()
        self.url = f"{self.address}/v1"
        self.base = "/v1"
        self.routes = {}  # further paths, each with the function that answers it
        self.paths = []
        self._lock = threading.Lock()
        self.reset()

    def reset(self, *script):
        self.script, self.requests, self.headers = list(script) or ["OK"], [], []
        self.context = self.prompt_tokens = None

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def silence(self, request):
        self.closing.wait(60)

    def handle(self, request):
        self.paths.append(request.path)
        if request.path in self.routes:
            return self.routes[request.path](request)
        if request.path == f"{self.base}/models":
            return request.answer(200, {"data": [{"id": "scripted"}]})
        if request.path == "/props" and self.context:
            return request.answer(200, {"default_generation_settings": {"n_ctx": self.context}})
        if request.path.partition("?")[0] != f"{self.base}/chat/completions":
            return request.answer(404, {"error": "not found"})
        request.body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        with self._lock:
            self.requests.append(request.body)
            self.headers.append(dict(request.headers))
            reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        text = reply(request) if callable(reply) else reply
        if isinstance(text, str):
            counted = self.prompt_tokens or len(json.dumps(request.body["messages"])) // 4
            usage = {"prompt_tokens": counted, "completion_tokens": len(text) // 4}
            pieces = [delta(content=text[i : i + 40]) for i in range(0, len(text), 40)]
            ending = [delta("stop"), {"choices": [], "usage": usage}]
            request.stream([delta(role="assistant", content=None), *pieces, *ending])
        return None
