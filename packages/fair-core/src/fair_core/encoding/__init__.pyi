from .backbone import PretrainedBackbone as PretrainedBackbone
from .cache import CacheEntry as CacheEntry
from .cache import cache_entries as cache_entries
from .checkpoint import Checkpoint as Checkpoint
from .inputs import Seen as Seen
from .inputs import Unreadable as Unreadable
from .module import ModuleBackbone as ModuleBackbone
from .options import PretrainedOptions as PretrainedOptions
