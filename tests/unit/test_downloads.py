"""Fetching a corpus from its owner or from a mirror. Both are one server that the test starts."""

import hashlib
import io
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Barrier, Thread

import pytest
from places import Place

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.download import fetch
from fairseq_syntax.corpus.known import CORPORA, iwslt


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        self.send_response(403 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"") + self.server.missing_bytes))
        self.end_headers()
        self.server.together.wait(timeout=60)
        self.wfile.write(content or b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.files, server.asked = f"http://127.0.0.1:{server.server_port}", {}, []
        server.missing_bytes, server.together = 0, Barrier(1)
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def checksums(files):
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as members:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            members.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_iwslt_comes_from_its_mirror_when_its_owner_refuses(server, tmp_path, monkeypatch):
    files = {name: f"{name}\n".encode() for name in iwslt.CORPUS.checksums}
    for stem, name in iwslt.ARCHIVES.items():
        server.files[f"/mirror/{name}"] = archive({file: files[file] for file in (f"{stem}.en", f"{stem}.vi")})
    mirrors = {name: [f"{server.url}/mirror/{url.split('/')[-1]}"] for name, (url,) in iwslt.CORPUS.mirrors.items()}
    local = replace(iwslt.CORPUS, url=f"{server.url}/owner", checksums=checksums(files), mirrors=mirrors)
    monkeypatch.setitem(CORPORA, "iwslt", local)
    place = Place(tmp_path)
    place.run("iwslt", "-s", "en", "-t", "vi", "--downloads", tmp_path / "downloads", local=False)
    assert (place.read("valid.en"), place.read("test.ref0")) == (["tst2012.en"], ["tst2013.vi"])
    assert held(tmp_path / "downloads/iwslt") == files
    assert [path for path in server.asked if path.startswith("/mirror")] == list(server.files)  # each of them once


def test_a_good_file_is_kept_and_a_damaged_one_is_fetched_again(server, tmp_path):
    files = {"a": b"one", "b": b"two"}
    server.files = {f"/{name}": content for name, content in files.items()}
    (tmp_path / "a").write_bytes(b"one")
    (tmp_path / "b").write_bytes(b"tw")
    assert held(fetch(server.url, checksums(files), tmp_path)) == files and server.asked == ["/b"]


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (None, "403"),
        (b"<html>Sign in</html>", "could not be opened"),
        (archive({"other": b"one"}), "it does not hold a"),
        (archive({"a": b"changed"}), "(a) does not match the known hash"),
    ],
    ids=["refused", "no archive", "another archive", "changed"],
)
def test_each_address_is_named_with_its_fault_and_nothing_is_kept(server, tmp_path, served, cause):
    server.files = {"/a": b"changed", "/a.tgz": served}
    with pytest.raises(InputError) as error:
        fetch(server.url, checksums({"a": b"one"}), tmp_path, {"a": [f"{server.url}/a.tgz"]})
    owner, mirror = str(error.value).split(f"{server.url}/a.tgz could not be fetched")
    assert "does not match the known hash" in owner and cause in mirror and "\n" not in mirror and not held(tmp_path)


def test_a_wanted_file_that_is_an_archive_is_kept_whole(server, tmp_path):
    files = {"corpus.tgz": archive({"a": b"one"})}
    server.files = {"/corpus.tgz": files["corpus.tgz"]}
    assert held(fetch(server.url, checksums(files), tmp_path)) == files


def test_a_download_has_the_permissions_of_any_new_file(server, tmp_path):
    server.files = {"/a": b"one", "/b.tgz": archive({"../../b": b"two"})}
    folder = fetch(server.url, checksums({"a": b"one", "b": b"two"}), tmp_path / "in", {"b": [f"{server.url}/b.tgz"]})
    assert list(tmp_path.iterdir()) == [folder]
    (folder / "new").touch()
    assert len({(folder / name).stat().st_mode for name in ("a", "b", "new")}) == 1


def test_a_broken_connection_leaves_nothing(server, tmp_path):
    server.files, server.missing_bytes = {"/a": b"on"}, 1
    with pytest.raises(InputError, match="/a could not be fetched"):
        fetch(server.url, checksums({"a": b"one"}), tmp_path)
    assert not held(tmp_path)


def test_two_runs_share_a_folder(server, tmp_path):
    files = {"a": b"one" * 1_000_000}
    server.files, server.together = {"/a": files["a"]}, Barrier(2)  # both are in the middle of the same download
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda _: (fetch(server.url, checksums(files), tmp_path) / "a").read_bytes(), range(2)))
    assert found == [files["a"]] * 2 and held(tmp_path) == files
