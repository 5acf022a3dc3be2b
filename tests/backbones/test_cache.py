import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fair_core import collect_notes
from fair_core.encoding import cache_entries
from fair_core.tables import read_table

# Encodes 20 texts of 20 lengths, so one a batch, and prints a dot for each. Its first argument is a model's
# folder, and its second what happens at the eighth batch.
WORKER = """
import os, sys, time
from pathlib import Path
import numpy as np
from fair_bert.backbone import Bert
from fair_core.nn import Compute
from fair_core.tables import read_table

def watched(self, *arguments, forward=Bert._forward):
    if self.done == 7 and sys.argv[2] == "die":
        os.kill(os.getpid(), 9)
    while self.done == 7 and sys.argv[2] == "pause" and not Path("go").exists():
        time.sleep(0.02)
    self.done += 1
    print(".", end="", flush=True)
    return forward(self, *arguments)

Bert._forward, Bert.done = watched, 0
table, backbone = read_table({"x": ["a " * n for n in range(1, 21)]}), Bert(model=sys.argv[1])
backbone.fit(table, ["x"], np.arange(20))
np.save(sys.argv[2], backbone.encode(table, Compute.resolve("cpu", "fp32")))
print("transformers" in sys.modules)
"""
TEXTS = ["a " * n for n in range(1, 21)]


@pytest.fixture
def worker(tiny, tmp_path):
    started = []

    def start(fate):
        command = [sys.executable, "-c", WORKER, tiny("bert"), fate]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def computed(encode):
    """Encode, and return how many rows went through the model."""

    def count(backbone, data, **settings):
        collate, rows = backbone.collate, []
        backbone.collate = lambda cells: rows.extend(cells) or collate(cells)
        encode(backbone, data, **settings)
        return len(rows)

    return count


def test_an_encoding_continues_after_a_kill(worker, backbone, computed, encode, cache):
    killed = worker("die")
    assert killed.wait() == -9
    assert computed(backbone("bert"), TEXTS) == 13
    resumed = encode(backbone("bert"), TEXTS)
    shutil.rmtree(cache)
    np.testing.assert_array_equal(resumed, encode(backbone("bert"), TEXTS))


def test_of_two_runs_at_once_one_encodes_and_the_other_never_loads_the_model(worker, tmp_path):
    first = worker("pause")
    assert first.stdout.read(7) == "." * 7
    second = worker("second")
    assert "Another run is encoding" in second.stderr.readline()
    (tmp_path / "go").touch()
    assert first.stdout.read() == "." * 13 + "True\n"
    assert second.stdout.read() == "False\n"
    np.testing.assert_array_equal(np.load(tmp_path / "pause.npy"), np.load(tmp_path / "second.npy"))


def test_only_new_content_is_encoded(backbone, computed):
    assert computed(backbone("bert"), ["a", "b", "a"]) == 2
    assert computed(backbone("bert"), ["b", "a"]) == 0
    assert computed(backbone("bert"), ["b", "c"]) == 1


def test_the_key_covers_options_and_precision(backbone, computed):
    assert computed(backbone("bert"), ["a"]) == 1
    assert computed(backbone("bert"), ["a"], precision="bf16") == 1
    for options in ({"layer": 1}, {"pooling": "first"}, {"max_tokens": 9}):
        assert computed(backbone("bert", **options), ["a"]) == 1


def test_a_subclass_is_not_given_its_parents_vectors(backbone, encode, tiny):
    class Prefixed(type(backbone("bert"))):
        def collate(self, cells):
            return super().collate([f"q {text}" for text in cells])

    _, expected = encode(backbone("bert"), ["a", "q a"])
    np.testing.assert_allclose(encode(Prefixed(model=tiny("bert")), ["a"]), [expected], atol=1e-5)


def test_a_folder_is_known_by_its_weights_and_not_its_name(backbone, computed, tiny, tmp_path):
    folder = str(shutil.copytree(tiny("bert"), tmp_path / "model"))
    assert computed(backbone("bert"), ["a"]) == 1
    assert computed(backbone("bert", model=folder), ["a"]) == 0
    shutil.copy(Path(tiny("bert", seed=1)) / "model.safetensors", folder)
    assert computed(backbone("bert", model=folder), ["a"]) == 1


def test_a_file_is_known_by_its_content_and_not_its_name(backbone, computed, cells):
    paths, model = cells("resnet", 2), backbone("resnet")
    table = read_table({"x": paths})
    assert computed(model, table) == 2
    before, times = model.fingerprint(table, ["x"]), Path(paths[0]).stat()
    assert computed(backbone("resnet"), [shutil.copy(paths[0], paths[0] + ".png")]) == 0
    Image.new("RGB", (9, 9)).save(paths[0])
    os.utime(paths[0], ns=(times.st_atime_ns, times.st_mtime_ns))
    assert computed(backbone("resnet"), table) == 1
    assert model.fingerprint(table, ["x"]) != before


def test_a_damaged_cache_costs_a_note_and_can_be_cleared(backbone, encode, cache, fair):
    expected = encode(backbone("bert"), TEXTS)
    cache_entries()[0].path.write_bytes(b"junk" * 999)
    with collect_notes() as notes:
        np.testing.assert_array_equal(encode(backbone("bert"), TEXTS), expected)
    assert "fair cache --clear" in notes[0]
    assert "(damaged)" in fair("cache").stdout
    fair("cache", "--clear")
    assert not list(cache.iterdir())


def test_the_command_shows_and_clears_by_model(backbone, encode, cells, tiny, fair):
    assert "no vectors" in fair("cache").stdout
    encode(backbone("bert"), TEXTS)
    encode(backbone("vit"), cells("vit", 3))
    assert {e["model"]: e["rows"] for e in fair("cache", "--json").json} == {tiny("bert"): 20, tiny("vit"): 3}
    assert "precision=fp32" in fair("cache").stdout
    assert "Cached models" in fair("cache", "other", "--clear", status=2).stderr
    fair("cache", tiny("bert"), "--clear")
    assert [entry["model"] for entry in fair("cache", "--json").json] == [tiny("vit")]
