"""Keras 3 layers for any backend. They use `keras.ops` only.

An encoder maps `(token_ids, padding_mask)` to `states`, a head maps `(states, padding_mask)` to
`logits`, and `Coder` joins one of each.
"""

from icdkeras.layers.coder import Coder
from icdkeras.layers.convolutional_encoder import ConvolutionalEncoder
from icdkeras.layers.direct_attention import DirectAttention
from icdkeras.layers.head import Head
from icdkeras.layers.joint_attention import JointAttention
from icdkeras.layers.label_attention import LabelAttention
from icdkeras.layers.piece_attention import PieceAttention
from icdkeras.layers.pooling import Pooling
from icdkeras.layers.recurrent_encoder import RecurrentEncoder
from icdkeras.layers.residual_encoder import ResidualEncoder
from icdkeras.layers.shared_output_attention import SharedOutputAttention
from icdkeras.layers.spelling_encoder import SpellingEncoder
from icdkeras.layers.stacked_self_attention import StackedSelfAttention
from icdkeras.layers.target_attention import TargetAttention
from icdkeras.layers.tied_attention import TiedAttention
from icdkeras.layers.titled_attention import TitledAttention
from icdkeras.layers.transformer_encoder import TransformerEncoder
from icdkeras.layers.two_level_attention import TwoLevelAttention

__all__ = [
    "Coder",
    "ConvolutionalEncoder",
    "DirectAttention",
    "Head",
    "JointAttention",
    "LabelAttention",
    "PieceAttention",
    "Pooling",
    "RecurrentEncoder",
    "ResidualEncoder",
    "SharedOutputAttention",
    "SpellingEncoder",
    "StackedSelfAttention",
    "TargetAttention",
    "TiedAttention",
    "TitledAttention",
    "TransformerEncoder",
    "TwoLevelAttention",
]
