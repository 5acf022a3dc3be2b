"""Vectors against plain transformers, one input at a time."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from fair_core import FairError, collect_notes, load_plugin
from fair_core.encoding.batches import ahead, by_size

FAMILIES = ["bert", "roberta", "t5", "resnet", "vit", "wav2vec2", "hubert", "w2v-bert", "ast", "whisper"]


def plain(model_name, cells, reads, layer=None):
    import transformers as hf
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    model, vectors = hf.AutoModel.from_pretrained(model_name, dtype=torch.float32), []
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    loader = {"texts": hf.AutoTokenizer, "images": AutoImageProcessor, "clips": hf.AutoFeatureExtractor}
    processor = loader[reads].from_pretrained(model_name)
    for cell in cells:
        frames = None
        if reads == "texts":
            inputs = processor(cell, return_tensors="pt", return_token_type_ids=False)
        elif reads == "images":
            inputs = processor(Image.open(cell), return_tensors="pt")
        else:
            samples = soundfile.read(cell)[0]
            inputs, frames = (
                processor(samples, sampling_rate=16000, return_tensors="pt"),
                -(-len(samples) // 320),
            )
            frames = frames if model.config.model_type == "whisper" else None
        with torch.no_grad():
            output = model(**inputs, output_hidden_states=True)
        states = (output.hidden_states[layer] if layer else output.last_hidden_state)[0]
        vectors.append(states.mean((1, 2)) if states.ndim == 3 else states[:frames].mean(0))
    return torch.stack(vectors).numpy()


@pytest.mark.parametrize("layer", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_vector_is_the_models_own_whatever_its_batch(family, layer, backbone, cells, encode):
    model, inputs = backbone(family, layer=layer), cells(family)
    vectors, alone = encode(model, inputs), plain(model.options.model, inputs, model.reads, layer % 2)
    np.testing.assert_allclose(vectors, alone, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "model", "family", "layer"),
    [
        ("bert", "sentence-transformers/all-MiniLM-L6-v2", "bert", None),
        ("bert", "distilbert/distilgpt2", "bert", None),
        ("resnet", "microsoft/resnet-50", "resnet", None),
        ("resnet", "facebook/dinov2-small", "resnet", None),
        ("audio", "facebook/wav2vec2-base-960h", "wav2vec2", 6),
        ("audio", "openai/whisper-tiny", "whisper", None),
    ],
)
def test_published_models_load_by_name_and_are_pinned(name, model, family, layer, cells, encode, cosine):
    loaded, inputs = load_plugin("backbone", name)(model=model), cells(family, 2)
    if name == "resnet":  # Smooth pictures and clips with no high tones are the hardest on bf16.
        for path in inputs:
            Image.open(path).resize((4, 4)).save(path)
    expected = plain(model, inputs, loaded.reads, layer)
    assert cosine(encode(loaded, inputs, "bf16"), expected) > 0.999
    assert len(loaded.options.revision) == 40
    assert loaded.options.layer == layer


@pytest.mark.parametrize("family", ["bert", "resnet", "wav2vec2"])
def test_bf16_is_close_to_fp32(family, backbone, cells, encode, cosine):
    inputs = cells(family)
    exact, rounded = (encode(backbone(family), inputs, precision) for precision in ("fp32", "bf16"))
    assert rounded.dtype == np.float32
    assert not np.array_equal(exact, rounded)
    assert cosine(exact, rounded) > 0.999


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_empty_and_long_texts_are_encoded_and_counted(family, backbone, encode):
    texts = ["a " * 62, "a " * 63, "a " * 50_000, "", None, "b"]
    for _ in ("encoded", "cached"):
        with collect_notes() as notes:
            vectors = encode(backbone(family), texts)
        assert notes[-2:] == ["2 of 6 texts are empty.", "2 of 6 texts were truncated to 64 tokens."]
    np.testing.assert_allclose(vectors[1:3], vectors[[0, 0]], atol=1e-6)


@pytest.mark.parametrize(("family", "told"), [("roberta", True), ("bert", False)])
def test_a_classifier_head_is_said_to_be_unused(family, told, backbone, encode):
    with collect_notes() as notes:
        encode(backbone(family), ["a"])
    assert any("Only its encoder is used" in note for note in notes) == told


def test_the_column_of_prose_is_found_among_others(backbone, encode, cells):
    texts = cells("bert")
    model = backbone("bert")
    encode(model, {"id": [f"row-{n}" for n in range(12)], "bio": texts, "age": list(range(12))})
    assert model.column == "bio"
    with pytest.raises(FairError, match=r"any of a, b\. Name one with --input"):
        encode(backbone("bert"), {"a": texts, "b": texts})


def test_a_models_own_code_is_never_run(backbone, encode, tiny, tmp_path):
    folder = Path(shutil.copytree(tiny("bert"), tmp_path / "model"))
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(FairError, match="needs code of its own"):
        encode(backbone("bert", model=str(folder)), ["a"])
    assert not (tmp_path / "ran").exists()


def test_missing_weights_are_refused_rather_than_drawn(backbone, encode, tiny, tmp_path):
    folder = Path(shutil.copytree(tiny("bert"), tmp_path / "model"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(FairError, match=r"has no weights for encoder\.layer\.2"):
        encode(backbone("bert", model=str(folder)), ["a"])


@pytest.mark.parametrize(
    ("family", "other"), [("bert", "vit"), ("resnet", "bert"), ("wav2vec2", "vit"), ("resnet", "whisper")]
)
def test_a_model_of_another_modality_is_refused(family, other, backbone, encode, cells, tiny):
    with pytest.raises(FairError, match=r"backbone\.model|tokenizer"):
        encode(backbone(family, model=tiny(other)), cells(family, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": 3}, "from 1 to 2"),
        ({"model": "./nowhere"}, "has no config.json"),
        ({"revision": "x"}, "not those"),
    ],
)
def test_wrong_options_name_their_cure(options, message, backbone, encode):
    with pytest.raises(FairError, match=message):
        encode(backbone("bert", **options), ["a"])


def test_batches_hold_one_size_within_the_budget():
    batches = by_size(np.array([3, 9, 3, 5, 3, 50]), budget=6)
    assert [batch.tolist() for batch in batches] == [[5], [1], [3], [0, 2], [4]]


def test_decoding_stays_a_few_batches_ahead():
    drawn = []
    results = ahead(abs, (drawn.append(n) or n for n in range(1000)), threads=2)
    assert [next(results) for _ in range(5)] == [0, 1, 2, 3, 4]
    assert len(drawn) == 7


def test_file_names_given_as_texts_are_reported(backbone, encode):
    with collect_notes() as notes:
        encode(backbone("bert"), ["faces/1.JPG", "see the scan in 2.png", "b"])
    assert notes[-1].startswith("1 of 3 texts are file names")
