"""As much of Cloud Storage's JSON API as gcsfs, TensorStore and Google's client use here."""

import base64
import email
import itertools
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import google_crc32c


class Bucket(ThreadingHTTPServer):
    """Serves one bucket, gs://bucket, on loopback."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.generations = {}, itertools.count(1)

    @property
    def environment(self):
        """Points every client here, also for its look-up of credentials."""
        address = f"127.0.0.1:{self.server_port}"
        metadata = ("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP")
        return dict.fromkeys(metadata, address) | {
            "STORAGE_EMULATOR_HOST": f"http://{address}",
            "TENSORSTORE_GCS_HTTP_URL": f"http://{address}",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "GOOGLE_APPLICATION_CREDENTIALS": "",
            "GOOGLE_CLOUD_PROJECT": "none",
            "CLOUDSDK_CONFIG": "no such folder",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
            "FSSPEC_GCS": json.dumps({"token": "anon"}),
        }


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url, objects = urlsplit(self.path), self.server.objects
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not (place := re.search(r"/b/bucket(/o)?/?(.*)", url.path)):
            return self.send(404)
        name = unquote(place[2]) or query.get("name")
        if not place[1]:
            return self.send(200, {"name": "bucket"})
        if query.get("uploadType") == "multipart":
            header = f"Content-Type: {self.headers['Content-Type']}\n\n".encode()
            parts = email.message_from_bytes(header + body).get_payload()
            described, body = (part.get_payload(decode=True) for part in parts)
            name = json.loads(described)["name"]
        if query.get("uploadType") == "resumable":  # Small files come in one piece.
            name = name or json.loads(body)["name"]
            upload = f"http://{self.headers['Host']}/b/bucket/o/{quote(name, '')}"
            return self.send(200, b"", {"Location": upload})
        if not name:
            return self.send(200, self.listing(query.get("prefix", ""), query.get("delimiter")))
        generation = str(objects[name][0] if name in objects else 0)
        if query.get("ifGenerationMatch", generation) != generation:
            return self.send(412)
        if self.command == "POST":
            objects[name] = next(self.server.generations), body
        if name not in objects:
            return self.send(404)
        if query.get("ifGenerationNotMatch") == generation:
            return self.send(304, b"")
        if self.command == "DELETE":
            del objects[name]
            return self.send(204, b"")
        if query.get("alt") == "media":
            return self.download(*objects[name])
        return self.send(200, self.described(name, *objects[name]))

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def download(self, generation, content):
        headers = {"x-goog-generation": generation}
        if not (wanted := re.match(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self.send(200, content, headers)
        start = int(wanted[1])
        part = content[start : int(wanted[2] or len(content)) + 1]
        headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        return self.send(206, part, headers)

    def listing(self, prefix, delimiter):
        items, prefixes = [], set()
        for name, stored in sorted(self.server.objects.copy().items()):
            folder, slash, _ = name.removeprefix(prefix).partition("/")
            if name.startswith(prefix) and delimiter and slash:
                prefixes.add(f"{prefix}{folder}/")
            elif name.startswith(prefix):
                items.append(self.described(name, *stored))
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(prefixes)}

    def described(self, name, generation, content):
        checksum = base64.b64encode(google_crc32c.value(content).to_bytes(4)).decode()
        numbers = {"generation": str(generation), "size": str(len(content))}
        return {"name": name, "bucket": "bucket", "crc32c": checksum} | numbers

    def send(self, status, content=None, headers=None):
        if not isinstance(content, bytes):
            content = json.dumps(content or {"error": {"code": status, "message": ""}}).encode()
        self.send_response(status)
        for key, value in ((headers or {}) | {"Content-Length": len(content)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
