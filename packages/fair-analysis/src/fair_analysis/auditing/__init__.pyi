from .api import audit as audit
from .findings import Finding as Finding
from .result import Audit as Audit
