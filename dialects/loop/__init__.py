"""The `loop` dialect: schedules, then loops over tiles of tensors, then of buffers.

A buffer's type names the whole tensor that it holds a part of, and every box is in that tensor's
coordinates. A box is clipped to the tensor, and an op whose box is empty does nothing. A function
verifies only if every read in it finds the elements that it names.
"""

from ..symbolic import symbol
from .bodies import Bodied
from .boxes import Boxed, Indexed, parse_box, whole_box
from .control import UNBOUNDED, If, Repeat
from .instructions import Computation, Compute, Copy, Instruction, Transfer
from .lifetimes import Life, Lifetimes
from .op import LoopOp
from .plans import Chain, PlannedNest, TensorScope, Tiled
from .reading import Read, check_dataflow
from .rows import Row, rows_of
from .scopes import Control, For, Nest, Yield, length, walk
from .storage import Allocation, Array, Buffer, OffChip, OnChip, Storage, View, allocation
from .tiles import Empty, Part, StagePart, Take, Tensorial, TensorNest
from .types import ALIGNMENT, BufferType, Memory, aligned

OPS = [
    *(Chain, Tiled),
    *(TensorNest, For, Yield, Empty, Take, StagePart),
    *(Nest, Array, Buffer, View, Read, Copy, Compute),
    *(If, Repeat, Row),
]
TYPES = [BufferType]
