"""Enough of the Hub's HTTP interface, on the loopback interface, for the real `huggingface_hub` client."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

_ROUTE = re.compile(
    r"/(?:api/(?:models|spaces)/)?(?P<repo>[^/]+/[^/]+)(?:/(?P<verb>\w+)/(?P<rev>[^/]+)/?(?P<path>.*))?"
)


@dataclass
class Repository:
    private: bool
    kind: str = "model"
    gated: bool = False  # its files are for those with the token
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})

    @property
    def head(self):
        return next(reversed(self.commits))

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.commits[hashlib.sha1(repr((self.head, sorted(files))).encode()).hexdigest()] = files


@dataclass
class Scratch:
    """Names for a test's repositories, and a look into them through the client alone, so that any Hub will do."""

    prefix: str
    token: str
    named: set = field(default_factory=set)

    @property
    def api(self):
        from huggingface_hub import HfApi  # only once conftest has set the environment

        return HfApi(token=self.token)

    def id(self, name):
        self.named.add(self.prefix + name)
        return self.prefix + name

    def info(self, name):
        return self.api.model_info(self.id(name))

    def files(self, name):
        names = set(self.api.list_repo_files(self.id(name))) - {".gitattributes"}
        return {each: Path(self.api.hf_hub_download(self.id(name), each)).read_bytes() for each in names}

    def delete(self):
        for repo_id in self.named:
            self.api.delete_repo(repo_id, missing_ok=True)


class HubServer(ThreadingHTTPServer):
    token = "hf_loopback"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.repos, self.requests, self.refusals, self.silences = {}, [], {}, []
        self.released = threading.Event()

    def refuse(self, status, reason="", at=""):
        """From now on, give this answer to requests whose path contains `at`."""
        self.refusals[at] = status, reason

    def hang(self, at=""):
        """From now on, do not answer requests whose path contains `at`. They are dropped when the test ends."""
        self.silences.append(at)

    @contextmanager
    def serving(self):
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            self.released.set()
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(path)
        if any(part in path for part in self.server.silences):
            return self.server.released.wait()
        for part, (status, reason) in self.server.refusals.items():
            if part in path:
                wait = {"Retry-After": 300} if status == 429 else {}
                return self.reply({"error": reason}, status, {"X-Error-Message": reason} | wait)
        trusted = self.headers.get("Authorization") == f"Bearer {self.server.token}"
        if self.command in ("POST", "DELETE") and not trusted:
            return self.reply({"error": "Invalid credentials in Authorization header"}, 401)
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        if path == "/api/repos/delete":
            self.server.repos.pop("{organization}/{name}".format(**json.loads(body)), None)
            return self.reply({})
        route = _ROUTE.fullmatch(path)
        repo = route and self.server.repos.get(route["repo"])
        if not repo or (repo.private and not trusted):
            return self.missing("RepoNotFound")
        if repo.gated and route["verb"] == "resolve" and not trusted:
            return self.reply({"error": "Access to this model is restricted."}, 401, {"X-Error-Code": "GatedRepo"})
        commit = repo.head if route["rev"] in (None, "main") else route["rev"]
        if commit not in repo.commits:
            return self.missing("RevisionNotFound")
        return getattr(self, route["verb"] or "revision")(route, repo, commit, body)

    do_HEAD = do_DELETE = do_POST = do_GET

    def create(self, request):
        name = f"{request.get('organization') or 'user'}/{request['name']}"
        kind, exists = request.get("type") or "model", name in self.server.repos
        private = request.get("private", False) or request.get("visibility") == "private"
        self.server.repos.setdefault(name, Repository(private, kind))
        self.reply({"url": f"{self.server.url}/{'spaces/' * (kind == 'space')}{name}"}, 409 if exists else 200)

    def revision(self, route, repo, commit, body):
        siblings = [{"rfilename": name} for name in repo.commits[commit]]
        config = json.loads(repo.commits[commit].get("config.json", "{}"))
        self.reply(
            {"id": route["repo"], "sha": commit, "private": repo.private, "siblings": siblings, "config": config}
        )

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
