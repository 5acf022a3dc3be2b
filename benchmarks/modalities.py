"""Standard beside debiased models on real clips, images and texts. Figures are means over seeds.

Name parts to run only those: `modalities.py audio images`. The part `audio-models` compares the audio
encoders and layers on dev rows, and `text` fine-tunes; each takes minutes.
"""

import sys

import numpy as np
from peers import SHARED_DATA, print_table

import fair_core
from fair_core.tables import read_table

DIGITS = {
    "data": SHARED_DATA / "fsdd" / "manifest.csv",
    "inputs": ["path"],
    "label": "digit",
    "protected": ["accent"],
}
BIOS = {
    "data": SHARED_DATA / "bios" / "bios_surgeon_nurse.parquet",
    "inputs": ["text"],
    "label": "profession",
    "protected": ["gender"],
}
SMALL_ENCODER = {
    "backbone.model": "sentence-transformers/all-MiniLM-L6-v2",
    "backbone.finetune": True,
    "backbone.layer": 3,
    "backbone.top_layers": 2,
    "backbone.max_tokens": 64,
    "train.epochs": 2,
}


def coloured_mnist():
    """In train, 95% of the digits 0 to 4 are red and 95% of the others green. Elsewhere it is even."""
    mnist, rng = np.load(SHARED_DATA / "mnist" / "mnist.npz"), np.random.default_rng(0)
    grey, digits = (np.concatenate([mnist[f"{k}_train"][:8000], mnist[f"{k}_test"][:4000]]) for k in "xy")
    splits = np.repeat(["train", "dev", "test"], [6000, 2000, 4000])
    green = (digits >= 5) == (rng.random(len(digits)) < np.where(splits == "train", 0.95, 0.5))
    images = grey[..., None] * np.eye(3, dtype=np.uint8)[green.astype(int), None, None]
    return {"image": images, "digit": digits, "colour": np.where(green, "green", "red"), "split": splits}


def row(part, name, split, seeds, **settings):
    with fair_core.quiet():
        runs = [getattr(fair_core.run(**settings, seed=seed), split) for seed in range(seeds)]
    figures = (np.mean([run[metric] for run in runs]) for metric in ("accuracy", "tpr_gap", "dto"))
    return part, name, split, seeds, *(f"{figure:.3f}" for figure in figures)


def beside_standard(part, methods, seeds, **settings):
    for method in ([], *([name] for name in methods)):
        yield row(part, f"`{method[0]}`" if method else "Standard", "test", seeds, methods=method, **settings)


def audio():
    yield from beside_standard("spoken digits", ["bteo", "adv"], 3, backbone="audio", **DIGITS)


def images():
    settings = {"label": "digit", "protected": ["colour"], "set": {"backbone.image_size": 64}}
    yield from beside_standard(
        "coloured MNIST", ["bteo", "dfr", "adv"], 3, data=coloured_mnist(), backbone="resnet", **settings
    )


def text():
    yield from beside_standard("biographies", ["bteo", "adv"], 1, backbone="bert", set=SMALL_ENCODER, **BIOS)


def audio_models():
    """On a third of the clips, as Whisper is slow. Cross-fitting makes every train row a dev row too."""
    clips = read_table(DIGITS["data"]).take(slice(None, None, 3))
    settings = DIGITS | {"data": clips, "backbone": "audio"}
    for model, layers in (("facebook/wav2vec2-base-960h", (3, 6, 12)), ("openai/whisper-tiny", (4,))):
        for layer in layers:
            options = {"backbone.model": model, "backbone.layer": layer, "train.folds": 4}
            yield row("spoken digits", f"`{model}`, layer {layer}", "dev", 1, set=options, **settings)


def main():
    if not SHARED_DATA.is_dir():
        print("Skipped: the real data sets are not in ../shared/data.")
        return
    parts = {"audio": audio, "images": images, "text": text, "audio-models": audio_models}
    rows = (cells for name in sys.argv[1:] or parts for cells in parts[name]())
    print_table(["data", "model", "rows", "seeds", "accuracy", "TPR gap", "DTO"], rows)


if __name__ == "__main__":
    main()
