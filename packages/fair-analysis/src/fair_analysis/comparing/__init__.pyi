from .api import compare as compare
from .deployment import Deployment as Deployment
from .result import Comparison as Comparison
