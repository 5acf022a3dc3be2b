import hashlib
import random
import resource
import signal
import subprocess
import sys
import threading

import pandas as pd
import pytest

from fair_analysis.datasets.adult import Adult
from fair_analysis.datasets.bios import Bios
from fair_core import FairError, collect_notes

FILES = {"adult.data": b"train " * 500_000, "adult.test": b"test"}
CHECKSUMS = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}


@pytest.fixture
def site(site, monkeypatch):
    site.files, site.folder = dict(FILES), site.cache / "adult"
    monkeypatch.setattr(Adult, "checksums", CHECKSUMS)
    return site


def fetched(**options):
    return {path.name: path.read_bytes() for path in Adult(**options).fetch()}


def kept(site):
    return sorted(path.name for path in site.folder.iterdir() if path.name != ".lock")


def fetching(site, **options):
    code = (
        f"from fair_analysis.datasets.adult import Adult; Adult.checksums = {CHECKSUMS}; "
        f"Adult(mirror={site.url!r}).fetch()"
    )
    return subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True, **options)


def test_each_file_is_downloaded_once(site):
    assert fetched() == fetched() == FILES
    assert site.asked == list(FILES)


def test_a_mirror_replaces_the_address(site):
    site.files = {f"copies/{name}": content for name, content in FILES.items()}
    assert fetched(mirror=f"{site.url}/copies/") == FILES


def test_offline_it_says_which_files_to_put_where_and_then_uses_them(site, fair):
    site.shutdown()
    site.server_close()
    message = fair("run", "--data", "adult", status=2).stderr
    assert "no connection" in message and f"in {site.folder}:" in message
    for name, content in FILES.items():
        assert f"- {site.url}/{name}" in message
        (site.folder / name).write_bytes(content)
    assert fetched() == FILES


@pytest.mark.parametrize("fault", ["404", "SHA-256", "Connection broken"])
def test_a_bad_download_is_never_kept(site, fault):
    site.files = {"404": {}, "SHA-256": {"adult.data": b"other"}}.get(fault, FILES)
    site.hangs_up = fault == "Connection broken"
    with pytest.raises(FairError, match=f"Cannot download adult.data.*{fault}"):
        fetched()
    assert kept(site) == []


def test_a_damaged_file_is_set_aside_and_downloaded_again(site):
    fetched()
    (site.folder / "adult.test").write_bytes(b"tent")
    with collect_notes() as notes:
        assert fetched() == FILES
    assert "is not the published file" in notes[0]
    assert (site.folder / "adult.test.damaged").read_bytes() == b"tent"


def test_a_file_with_no_published_checksum_is_held_to_its_first(site):
    def content(text):
        return pd.DataFrame({"hard_text": [text], "profession": [0], "gender": [0]}).to_parquet()

    site.files = dict.fromkeys(Bios.checksums, content("as published"))
    Bios().fetch()[0].write_bytes(content("altered"))
    assert set(Bios().load()["text"]) == {"as published"}


@pytest.mark.parametrize(("seed", "blow"), [(0, signal.SIGKILL), (1, signal.SIGKILL), (2, signal.SIGINT)])
def test_a_download_that_is_killed_leaves_no_file_and_the_next_works(site, seed, blow):
    site.pause_at = random.Random(seed).random()
    site.go_on.clear()
    process = fetching(site)
    assert site.paused.wait(60)
    process.send_signal(blow)
    process.communicate()
    assert not (site.folder / "adult.data").exists()
    site.go_on.set()
    assert fetched() == FILES and kept(site) == list(FILES)


def test_two_at_once_download_each_file_once(site):
    site.go_on.clear()
    process = fetching(site)
    assert site.paused.wait(60)
    threading.Timer(0.3, site.go_on.set).start()
    assert fetched() == FILES
    process.communicate()
    assert process.returncode == 0 and site.asked == list(FILES)


def test_a_full_disk_is_reported_and_the_next_download_works(site):
    process = fetching(site, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)))
    assert "Free some space" in process.communicate()[1].splitlines()[-1]
    assert kept(site) == []
    assert fetched() == FILES
