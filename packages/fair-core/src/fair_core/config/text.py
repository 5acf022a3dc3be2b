"""Settings as text: YAML files, and the values of `--set`."""

import re
from pathlib import Path
from typing import Any

import yaml

from fair_core.errors import FairError

MOST_BYTES = 1_000_000
MOST_DEPTH = 20

# YAML 1.2's plain values. PyYAML's own would read `no` as false, `010` as 8 and `1e-3` as text.
_PLAIN = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012 - PyYAML's own table.

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(key.value) for key, _ in node.value]
        if len(set(keys)) < len(keys):
            raise ValueError(f"the section at line {node.start_mark.line + 1} has one key twice")
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern in _PLAIN.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def _parse(text: str | bytes, origin: str, cure: str) -> Any:
    try:
        if len(text) > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES:,} bytes long")
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MOST_DEPTH:
                raise ValueError(f"it is nested over {MOST_DEPTH} deep")
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
                raise ValueError("YAML's aliases (*) and tags (!) are not read")
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise FairError(f"Cannot read {origin}: {' '.join(str(error).split())[:300]}. {cure}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise FairError(f"Cannot read the config {path}: {cause}. Give a YAML file.") from error
    cure = "A config is a YAML file of settings. A table goes after --data."
    settings = _parse(content, f"the config {path}", cure) or {}
    if not isinstance(settings, dict):
        raise FairError(f"{path} holds no settings. {cure}")
    return settings


def to_yaml(settings: dict[str, Any]) -> str:
    """The text of a config file."""
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def parse_value(text: str) -> Any:
    """A value as a config file would spell it: `5`, `true`, `fp32`, `[a, b]`."""
    plain = re.fullmatch("|".join(_PLAIN.values()), text.strip())
    if plain or text.lstrip().startswith(("[", "{", '"', "'")):
        return _parse(text, f"the value {text[:100]!r}", "Close its brackets and quotes.")
    return text.strip()


def parse_assignment(text: str) -> tuple[str, Any]:
    """`train.epochs=5` as a key and its value."""
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise FairError(f"Cannot read --set {text[:100]!r}. Give a key and a value, as in train.epochs=20.")
    return key.strip(), parse_value(value)
