"""One version of a pretrained model's files, on the Hugging Face hub or in a folder."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from fair_core.errors import FairError, listing

# Weights, settings and vocabularies. A trainer's optimizer.pt or a README changes no vector.
_MODEL_FILES = {".safetensors", ".bin", ".json", ".txt", ".model", ".spm", ".codes", ".tiktoken"}
_UNUSED = re.compile(r"pooler|masked_spec_embed|mask_token|num_batches_tracked")


@dataclass(frozen=True)
class Checkpoint:
    model: str  # A name on the hub, or a folder's absolute path.
    revision: str  # A commit, or the hash of the folder's files.
    config: dict[str, Any]

    @classmethod
    def find(cls, model: str, revision: str | None) -> Self:
        """Pin `model` without loading it. The hub is asked only if the model has never been downloaded."""
        folder = Path(model).expanduser()
        if (folder / "config.json").is_file():
            found = _hash_files(folder)
            if revision not in (None, found):
                raise FairError(
                    f"The files in {model} are not those of the revision {revision}. Put the earlier files "
                    "back, or train a new run on these with --set backbone.revision=null."
                )
            return cls(str(folder.resolve()), found, _read_config(folder))
        if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model):
            raise FairError(
                f"There is no model in {model}: it has no config.json. Set backbone.model to a folder "
                "written by save_pretrained(), or to a name on the Hugging Face hub."
            )
        folder = _snapshot(model, revision)
        return cls(model, folder.name, _read_config(folder))

    @property
    def identity(self) -> str:
        """What fixes the weights. A folder is known by its content alone, wherever it lies."""
        return self.revision if Path(self.model).is_absolute() else f"{self.model}@{self.revision}"

    def has_classifier(self) -> bool:
        return bool(re.search("Classification|ForCTC", str(self.config.get("architectures"))))

    def load(self, loader: Any, what: str, **settings: Any) -> Any:
        """`loader.from_pretrained` at this revision. Code that comes with a model is never run."""
        revision = None if Path(self.model).is_absolute() else self.revision
        try:
            return loader.from_pretrained(self.model, revision=revision, trust_remote_code=False, **settings)
        except Exception as error:  # Given damaged or foreign files, the loaders raise anything.
            if "trust_remote_code" in str(error):
                raise FairError(
                    f"{self.model} needs code of its own, which fair never runs. Choose another model, or "
                    "load it yourself and wrap it in fair_core.encoding.ModuleBackbone."
                ) from error
            raise FairError(
                f"Cannot load the {what} of {self.model}: {_cause(error)}. "
                "Check backbone.model, and that it suits this backbone."
            ) from error

    def load_encoder(self, loader: Any, logging: Any, tower: str) -> torch.nn.Module:
        """The model in fp32, without a head or a decoder. Of a model with several towers, `tower`."""
        with _silenced(logging), torch.random.fork_rng([]):  # An unused pooler may be drawn at random.
            model, report = self.load(loader, "weights", dtype=torch.float32, output_loading_info=True)
        whole = model.get_encoder() if model.config.is_encoder_decoder else model
        encoder: torch.nn.Module = getattr(whole, tower, whole)
        used = {id(parameter) for parameter in encoder.parameters()}
        absent = [
            name
            for name, parameter in model.named_parameters()
            if name in report["missing_keys"] and id(parameter) in used and not _UNUSED.search(name)
        ]
        if absent:
            raise FairError(
                f"{self.model} has no weights for {listing(absent, 3)}, so its vectors would be noise. "
                "Save the model again with save_pretrained(), or choose another."
            )
        return encoder


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")


def _snapshot(model: str, revision: str | None) -> Path:
    """The hub cache's folder for `model`, which is named after its commit."""
    from huggingface_hub import hf_hub_download  # It comes with the packages of the pretrained backbones.

    with suppress(OSError, ValueError):
        return Path(hf_hub_download(model, "config.json", revision=revision, local_files_only=True)).parent
    try:
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent
    except Exception as error:  # The hub's own errors, and those of whichever HTTP client it uses.
        raise FairError(
            f"{model!r} is neither a folder with a config.json nor a model that the Hugging Face hub "
            f"serves{f' at the revision {revision!r}' if revision else ''} ({_cause(error)}). "
            "Check backbone.model and your connection; a private model needs `hf auth login`."
        ) from error


def _read_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise FairError(f"Cannot read {folder / 'config.json'}: {error}. Save the model again.") from error


def _hash_files(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return f"sha256-{digest.hexdigest()[:32]}"


@contextmanager
def _silenced(logging: Any) -> Iterator[None]:
    """Hide transformers' bar and its report on the weights, which `load_encoder` checks itself."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)
