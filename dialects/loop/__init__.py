"""The `loop` dialect: loops over tiles of buffers, with no machine in sight.

Every buffer has the type of the whole tensor that it holds a part of, and every box is in that
tensor's coordinates. A box is clipped to the tensor, and an op whose box is empty does nothing.
"""

from .instructions import Compute, Copy, Instruction
from .op import LoopOp
from .scopes import For, Nest, walk
from .storage import Allocation, Array, Buffer, Storage, View, aligned, allocation

OPS = [Array, Buffer, View, Nest, For, Copy, Compute]
