"""Enough of the Hub's HTTP interface, on the loopback interface, for the real `huggingface_hub` client."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_ROUTE = re.compile(
    r"/(?:api/(?:models|spaces)/)?(?P<repo>[^/]+/[^/]+)(?:/(?P<verb>\w+)/(?P<rev>[^/]+)/?(?P<path>.*))?"
)


@dataclass
class Repository:
    private: bool
    kind: str = "model"
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})

    @property
    def head(self):
        return next(reversed(self.commits))

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.commits[hashlib.sha1(repr((self.head, sorted(files))).encode()).hexdigest()] = files


class HubServer(ThreadingHTTPServer):
    token = "hf_loopback"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}

    @contextmanager
    def serving(self):
        self.repos = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        trusted = self.headers.get("Authorization") == f"Bearer {self.server.token}"
        if self.command == "POST" and not trusted:
            return self.reply({"error": "Invalid credentials in Authorization header"}, 401)
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        route = _ROUTE.fullmatch(path)
        repo = route and self.server.repos.get(route["repo"])
        if not repo or (repo.private and not trusted):
            return self.missing("RepoNotFound")
        commit = repo.head if route["rev"] in (None, "main") else route["rev"]
        if commit not in repo.commits:
            return self.missing("RevisionNotFound")
        return getattr(self, route["verb"] or "revision")(route, repo, commit, body)

    do_HEAD = do_POST = do_GET

    def create(self, request):
        name = f"{request.get('organization') or 'user'}/{request['name']}"
        kind, exists = request.get("type") or "model", name in self.server.repos
        private = request.get("private", False) or request.get("visibility") == "private"
        self.server.repos.setdefault(name, Repository(private, kind))
        self.reply({"url": f"{self.server.url}/{'spaces/' * (kind == 'space')}{name}"}, 409 if exists else 200)

    def revision(self, route, repo, commit, body):
        siblings = [{"rfilename": name} for name in repo.commits[commit]]
        self.reply({"id": route["repo"], "sha": commit, "private": repo.private, "siblings": siblings})

    def tree(self, route, repo, commit, body):
        files = {name: data for name, data in repo.commits[commit].items() if name.startswith(route["path"])}
        self.reply(
            [{"type": "file", "path": name, "size": len(data), "oid": _oid(data)} for name, data in files.items()]
        )

    def resolve(self, route, repo, commit, body):
        data = repo.commits[commit].get(route["path"])
        if data is None:
            return self.missing("EntryNotFound", {"X-Repo-Commit": commit})
        return self.reply(data, headers={"X-Repo-Commit": commit, "ETag": f'"{_oid(data)}"'})

    def preupload(self, route, repo, commit, body):
        files = json.loads(body)["files"]
        self.reply(
            {"files": [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]}
        )

    def commit(self, route, repo, commit, body):
        files = dict(repo.files)
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        repo.commit(files)
        self.reply({"commitUrl": f"{self.server.url}/{route['repo']}/commit/{repo.head}", "commitOid": repo.head})

    def missing(self, code, headers=None):
        self.reply({"error": code}, 404, {"X-Error-Code": code} | (headers or {}))

    def reply(self, content, status=200, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Length": len(data), "Content-Type": "application/json"} | (headers or {})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)


def _oid(data):
    return hashlib.sha1(data).hexdigest()
