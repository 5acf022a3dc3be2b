"""Frozen encoding against plain fp32 transformers loops, on the same rows and the same layers.

Neither side's time includes loading the model. Name modalities to run only those: `encoding.py images`.
"""

import os
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import soundfile
import torch
import transformers
from peers import SHARED_DATA, print_table
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from fair_core import load_plugin, quiet
from fair_core.nn import Compute
from fair_core.tables import read_table


def in_batches(forward, cells, size):
    with torch.inference_mode():
        return torch.cat([forward(cells[n : n + size]) for n in range(0, len(cells), size)]).numpy()


def texts(options, folder):
    cells = pd.read_parquet(SHARED_DATA / "bios" / "bios_surgeon_nurse.parquet")["text"][:128].tolist()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModel.from_pretrained(options.model)

    def forward(some):
        inputs = tokenizer(some, padding=True, truncation=True, return_tensors="pt")
        mask = inputs["attention_mask"][:, :, None]
        return (model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)

    def by_length(some):
        """Small batches, so that few rows leave little padding."""
        order = np.argsort([len(ids) for ids in tokenizer(some)["input_ids"]])
        return in_batches(forward, [some[n] for n in order], 8)[np.argsort(order)]

    return cells, {
        "sorted by length, 8 a batch": by_length,
        "32 a batch": lambda c: in_batches(forward, c, 32),
    }


def images(options, folder):
    cells = [f"{folder}/{n}.jpg" for n in range(96)]
    for path, pixels in zip(cells, np.load(SHARED_DATA / "cifar10" / "cifar10.npz")["x_train"], strict=False):
        Image.fromarray(pixels).resize((500, 375)).save(path)
    processor = AutoImageProcessor.from_pretrained(options.model, backend="pil")
    model = transformers.AutoModel.from_pretrained(options.model)

    def forward(some):
        return model(**processor([Image.open(path) for path in some], return_tensors="pt"))[0].mean((2, 3))

    return cells, {"32 a batch": lambda some: in_batches(forward, some, 32)}


def clips(options, folder):
    cells = [
        str(SHARED_DATA / "fsdd" / path)
        for path in pd.read_csv(SHARED_DATA / "fsdd" / "manifest.csv")["path"][::7]
    ]
    extractor = transformers.AutoFeatureExtractor.from_pretrained(options.model)
    model = transformers.AutoModel.from_pretrained(options.model, num_hidden_layers=options.layer)

    def forward(some):
        samples = [soundfile.read(path)[0] for path in some]
        return model(**extractor(samples, sampling_rate=16000, padding=True, return_tensors="pt"))[0].mean(1)

    return cells, {
        "one at a time": lambda some: in_batches(forward, some, 1),
        "32 a batch": lambda some: in_batches(forward, some, 32),
    }


def rate(encode, cells):
    """Rows a second after a warm-up, and the vectors."""
    encode(cells[:2])
    start = time.perf_counter()
    vectors = encode(cells)
    return len(cells) / (time.perf_counter() - start), vectors


def compare(name, baselines, compute, folder):
    """The cosine is with the first of the plain loops, which is the one that padding does not disturb."""
    backbone = load_plugin("backbone", name)()
    backbone.fit(read_table({"x": ["a"]}), ["x"], np.arange(1))
    cells, loops = baselines(backbone.options, folder)

    def encode(some):
        os.environ["FAIR_CACHE"] = tempfile.mkdtemp(dir=folder)
        return backbone.encode(read_table({"x": some}), compute)

    ours, vectors = rate(encode, cells)
    plain = {loop: rate(loops[loop], cells) for loop in loops}
    cosine = torch.cosine_similarity(torch.tensor(vectors), torch.tensor(next(iter(plain.values()))[1])).min()
    for loop, (speed, _) in plain.items():
        rates = (f"{figure:.1f}" for figure in (speed, ours, ours / speed))
        yield f"{len(cells)} {baselines.__name__}", loop, *rates, f"{cosine:.4f}"


def main():
    if not SHARED_DATA.is_dir():
        print("Skipped: the real data sets are not in ../shared/data.")
        return
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    compute = Compute.resolve("cpu")
    rows = []
    for name, baselines in (("bert", texts), ("resnet", images), ("audio", clips)):
        if baselines.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder, quiet():
                rows += compare(name, baselines, compute, folder)
    rates = ["its rows a second", f"fair's, in {compute.precision}"]
    print_table(["rows", "plain fp32 loop", *rates, "ratio", "lowest cosine"], rows)


if __name__ == "__main__":
    main()
