"""What backbones on pretrained encoders share: checkpoints, batching, the vector cache and fine-tuning.

Nothing here imports transformers. A backbone passes in the classes that load its model.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
