from .api import sweep as sweep
from .study import Study as Study
