"""Tiny encoders with random weights, saved in folders as a user's own would be."""

import functools
import string

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from fair_core import load_plugin
from fair_core.nn import Compute
from fair_core.tables import read_table

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def build(family):
    """A model, and its tokenizer or processor."""
    import transformers as hf

    words = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    words += [f"##{letter}" for letter in string.ascii_lowercase]
    tokenizer = hf.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    text = {"vocab_size": len(words), "pad_token_id": 1}
    match family:
        case "bert":
            config = hf.BertConfig(**SMALL, vocab_size=len(words), max_position_embeddings=64)
            return hf.BertModel(config), tokenizer
        case "roberta":
            config = hf.RobertaConfig(**SMALL, **text, max_position_embeddings=66)
            return hf.RobertaForSequenceClassification(config), tokenizer
        case "t5":
            return hf.T5Model(hf.T5Config(**text, d_model=32, d_kv=8, d_ff=32, num_layers=2)), tokenizer
        case "resnet":
            config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1])
            model = hf.ResNetModel(config)
            model(torch.rand(4, 3, 32, 32) * 5)  # Gives the batch norms some statistics.
            return model, hf.ConvNextImageProcessorPil(size={"shortest_edge": 32})
        case "vit":
            model = hf.ViTModel(hf.ViTConfig(**SMALL, image_size=32, patch_size=8))
            return model, hf.ViTImageProcessorPil(size={"height": 32, "width": 32})
        case "wav2vec2":
            config = hf.Wav2Vec2Config(**SMALL, conv_dim=[16] * 7, num_conv_pos_embeddings=8)
            return hf.Wav2Vec2Model(config), hf.Wav2Vec2FeatureExtractor()
        case "hubert":
            convolutions = {"conv_dim": [8] * 3, "conv_kernel": [10, 8, 8], "conv_stride": [5, 8, 8]}
            config = hf.HubertConfig(**SMALL, **convolutions, feat_extract_norm="layer")
            return hf.HubertModel(config), hf.Wav2Vec2FeatureExtractor(return_attention_mask=True)
        case "w2v-bert":
            return hf.Wav2Vec2BertModel(hf.Wav2Vec2BertConfig(**SMALL)), hf.SeamlessM4TFeatureExtractor()
        case "ast":
            config = hf.ASTConfig(**SMALL, max_length=32, num_mel_bins=32)
            return hf.ASTModel(config), hf.ASTFeatureExtractor(max_length=32, num_mel_bins=32)
        case "whisper":
            heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
            tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 0)
            sizes = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "vocab_size": 8}
            config = hf.WhisperConfig(**heads, **tokens, **sizes, encoder_layers=2, max_source_positions=50)
            return hf.WhisperModel(config), hf.WhisperFeatureExtractor(chunk_length=1)


KINDS = {"bert": "bert", "roberta": "bert", "t5": "bert", "resnet": "resnet", "vit": "resnet"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "vectors"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a family's tiny model."""

    @functools.cache
    def folder(family, seed=0):
        path = tmp_path_factory.mktemp(family)
        torch.manual_seed(seed)
        for part in build(family):
            part.save_pretrained(path)
        return str(path)

    return folder


@pytest.fixture
def backbone(tiny):
    def make(family, **options):
        kind = load_plugin("backbone", KINDS.get(family, "audio"))
        return kind(**{"model": tiny(family)} | options)

    return make


@pytest.fixture
def encode():
    """Fit a backbone and encode with it: a file, or the cells of one column."""

    def vectors(backbone, data, precision="fp32"):
        table = read_table({"x": data} if isinstance(data, list | np.ndarray) else data)
        backbone.fit(table, table.names, np.arange(len(table)))
        return backbone.encode(table, Compute.resolve("cpu", precision))

    return vectors


@pytest.fixture
def cells(tmp_path):
    """Texts, or paths of images or clips, of mixed sizes. Odd and even rows differ plainly."""

    def make(family, rows=12):
        rng, kind, made = np.random.default_rng(0), KINDS.get(family, "audio"), []
        for row in range(rows):
            if kind == "bert":
                made.append(" ".join(rng.choice(list(("abcdef", "uvwxyz")[row % 2]), rng.integers(6, 11))))
            elif kind == "resnet":
                made.append(str(tmp_path / f"{row}.png"))
                pixels = rng.integers(120, size=(*rng.integers(20, 50, 2), 3)) + row % 2 * 120
                Image.fromarray(pixels.astype(np.uint8)).save(made[-1])
            else:
                made.append(str(tmp_path / f"{row}.wav"))
                times = np.arange(rng.integers(3000, 4000)) / 16000
                soundfile.write(made[-1], 0.5 * np.sin(times * (900, 9000)[row % 2] + row), 16000)
        return made

    return make


@pytest.fixture
def cosine():
    def least(a, b):
        return ((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)).min()

    return least
