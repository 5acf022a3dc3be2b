"""A try is a head and some methods. Here each `--try` is read, and `all` is spelled out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fair_analysis.sweeping.request import Request, listed
from fair_core import (
    Config,
    FairError,
    Head,
    Method,
    Plugin,
    Recipe,
    listing,
    note,
    plugin_names,
    suggest,
)


@dataclass(frozen=True)
class Try:
    methods: tuple[Any, ...] = ()  # Names or objects. Their ranges are swept.
    head: Any = None  # None is the head that the settings name.
    beneath: tuple[Any, ...] = ()  # The methods of --method, which come first and are not swept.


def name_of(choice: Any) -> str:
    return choice.name if isinstance(choice, Plugin) else str(choice)


class Tries:
    """Knows which methods and heads there are, and makes the config of any mix of them."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.beneath = tuple(_parts(request.settings.get("methods") or []))
        self.named = [_parts(each) for each in request.search.tries]
        objects = [*request.objects, *self.beneath, *(part for parts in self.named for part in parts)]
        self.method_names = [*plugin_names("method"), *(o.name for o in objects if isinstance(o, Method))]
        self.head_names = [*plugin_names("head"), *(o.name for o in objects if isinstance(o, Head))]
        routed = {"methods", *self.method_names}  # The sections that only some tries get.
        self.head = None
        if isinstance(head := request.settings.get("head"), Mapping):
            self.head = head.get("model")
            routed.add("head")
        self.shared = {key: value for key, value in request.settings.items() if key not in routed}
        self.standard = self.resolve(Try())

    def resolve(self, each: Try, values: Mapping[str, Any] | None = None) -> Config:
        """The config with the shared settings, and `values` by dotted key."""
        mix = {"methods": [*each.beneath, *each.methods], "head.model": each.head or self.head}
        return Config.resolve(self.shared | mix | dict(values or {}), self.request.objects)

    def __iter__(self) -> Iterator[Try]:
        yield Try()
        if self.beneath:
            yield Try(beneath=self.beneath)
        for parts in self.named:
            heads = [part for part in parts if self._is_head(part)]
            if len(heads) > 1:
                raise FairError(f"A --try names the heads {listing(map(name_of, heads))}. Give each its own.")
            head = heads[0] if heads else None
            methods = [part for part in parts if part not in heads]
            if "all" in methods:
                yield from self._all(head, [part for part in methods if part != "all"])
            else:
                yield Try(tuple(methods), head, self.beneath)

    def _is_head(self, part: Any) -> bool:
        if isinstance(part, Method | Head):
            return isinstance(part, Head)
        if not isinstance(part, str):
            raise FairError(f"A try is made of methods and a head, by name or object, not {repr(part)[:80]}.")
        if part not in (*self.method_names, *self.head_names, "all"):
            cure = suggest(part, dict.fromkeys(["all", *self.method_names, *self.head_names]), "--try takes")
            if "," in part:
                cure = "Repeat --try for each method, or join those that should run together with +."
            raise FairError(f"Unknown method {part[:100]!r}. {cure}")
        return part in self.head_names and part not in self.method_names

    def _all(self, head: Any, others: list[Any]) -> Iterator[Try]:
        """Each method beside `others`, with `head` or else with every head that suits the data."""
        names = [o.name for o in self.request.objects if isinstance(o, Method)] + plugin_names("method")
        names = [name for name in dict.fromkeys(names) if name not in map(name_of, others)]
        first = Try(tuple(others), head, self.beneath)
        self.resolve(first)  # A mistake here is the user's, and no reason to leave methods out.
        yield first
        left_out: dict[str, str] = {}
        yield from self._possible(first, names, left_out)
        if left_out:
            note(f"--try all leaves out {listing(left_out)}. The first: {next(iter(left_out.values()))}")
        if head is None and self.standard.backbone.name == "table":
            heads = [o.name for o in self.request.objects if isinstance(o, Head)] + plugin_names("head")
            for name in dict.fromkeys(heads):
                alone = Try(tuple(others), name, self.beneath)
                try:
                    offers = self.resolve(alone).head.offers
                except FairError:
                    continue
                if "gradients" not in offers:
                    yield alone
                    yield from self._possible(alone, names, {})

    def _possible(self, first: Try, names: list[str], left_out: dict[str, str]) -> Iterator[Try]:
        for name in names:
            each = Try((*first.methods, name), first.head, first.beneath)
            try:
                methods = self.resolve(each).methods
            except FairError as error:
                left_out[name] = str(error)
                continue
            if not any(isinstance(method, Recipe) for method in methods):
                yield each


def _parts(choice: Any) -> list[Any]:
    """The names and objects of `bteo+adv`, of an object or a class, or of a list of such."""
    parts: list[Any] = []
    for each in listed(choice):
        if isinstance(each, str):
            parts += [part.strip().lower() for part in each.split("+")]
        else:
            parts.append(each() if isinstance(each, type) and issubclass(each, Plugin) else each)
    return [part for part in parts if not (isinstance(part, str) and part == "standard")]
