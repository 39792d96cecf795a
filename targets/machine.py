"""A machine as data: a preset, or a user's TOML file of the same form."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

from xdsl.dialects.builtin import (
    BytesAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute

from ..dialects.graph import op_names
from ..dialects.graph.types import DType
from ..errors import NpucError, unknown
from .cores import CORES

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
LARGEST_SRAM = 2**32
_ATTRIBUTE = "npu.target"
_SIZES = ("sram", "accumulators", "flash")
_MAY_BE_ZERO = (
    "f16_macs",
    "f32_macs",
    "instruction_cycles",
    "dram_latency",
    "host_clock_mhz",
    "host_op_cycles",
    "weight_rate",
    "output_rate",
    "memory_stall",
    "start_cycles",
)


@dataclass(frozen=True)
class Target:
    """Sizes are in bytes, and rates are for each cycle. docs/machine.md explains each key."""

    name: str
    clock_mhz: float
    sram: int
    accumulators: int
    channel_block: int
    int8_macs: int
    f16_macs: int
    f32_macs: int
    depthwise_share: float
    vector_bytes: int
    instruction_cycles: int
    sram_bytes_per_cycle: float
    dram_bytes_per_cycle: float
    dram_latency: int
    dram_burst: int
    dram_writable: bool
    epilogue: str = ""
    lacks: str = ""
    core: str = ""
    """Of a CPU, which runs C: one of `CORES`."""
    flash: int = 0
    """0 if the target does not say."""
    block_height: int = 1
    block_width: int = 1
    block_channels: int = 1
    block_depth: int = 1
    block_steps: int = 1
    weight_rate: float = 0
    """0 is no limit."""
    output_rate: float = 0
    """0 if any epilogue runs beside the array, at `vector_bytes`."""
    memory_stall: float = 0
    start_cycles: int = 0
    host_clock_mhz: float = 0
    """0 is the NPU's clock. The host's rates are for each of its own cycles."""
    host_int8_macs: float = 2
    host_f16_macs: float = 1
    host_f32_macs: float = 0.5
    host_vector_bytes: float = 2
    host_op_cycles: int = 500

    @property
    def streamed_pixels(self) -> int:
        """How many pixels one pass over streamed weights can serve: what the accumulators hold."""
        return self.accumulators // (4 * self.channel_block)

    @property
    def has_floats(self) -> bool:
        return self.f16_macs + self.f32_macs > 0

    @property
    def host_shares_sram(self) -> bool:
        """Whether the host's tensors lie in the SRAM, having no other memory to be written to."""
        return not self.dram_writable

    @cached_property
    def lacked_ops(self) -> frozenset[str]:
        return frozenset(op_names(self.lacks))

    def lack_of(self, op_name: str) -> str:
        """Why one of the `lacked_ops` runs on the host."""
        return f"{self.name} lacks {op_name}"

    def mac_rate(self, dtype: DType) -> float:
        """Multiply-accumulates a cycle."""
        return _rate(dtype, self.int8_macs, self.f16_macs, self.f32_macs)

    def host_mac_rate(self, dtype: DType) -> float:
        return _rate(dtype, self.host_int8_macs, self.host_f16_macs, self.host_f32_macs)

    def milliseconds(self, cycles: float) -> float:
        return cycles / (self.clock_mhz * 1e3)


def _rate(dtype: DType, int8: float, f16: float, f32: float) -> float:
    """Twice the width takes four times as long."""
    if dtype.kind != "f":
        return int8 / dtype.itemsize**2
    return f16 if dtype.itemsize == 2 else f32 / (dtype.itemsize / 4) ** 2


def parse_size(text: str | int) -> int:
    """Read `98304`, `96K`, `96KiB`, `96 kB` or `1.5M`. Every prefix is a power of 1,024."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMG])i?)?B?", str(text).strip(), re.I | re.A)
    size = float(found[1]) * 1024 ** " KMG".index((found[2] or " ").upper()) if found else 0
    if not 1 <= size <= LARGEST_SRAM or size % 1:
        raise NpucError(
            f"'{text}' is not a size from 1 byte to 4G; write it as 96K, 96KiB or 98304"
        )
    return int(size)


def load_target(target: Target | str | Path = "edge", sram: int | str | None = None) -> Target:
    """Find a preset by name or read a file, and perhaps give it another SRAM size."""
    if not isinstance(target, Target):
        path = PRESETS.get(str(target), Path(target))
        if not path.suffix and not path.exists():
            raise unknown("target", str(target), PRESETS)
        try:
            target = _from_keys(tomllib.loads(path.read_text("utf-8-sig")))
        except OSError as error:
            raise NpucError(f"{path}: {error.strerror}") from None
        except (NpucError, ValueError, RecursionError) as error:
            raise NpucError(f"{path}: {error}") from None
    return target if sram is None else replace(target, sram=parse_size(sram))


def _from_keys(given: Mapping[str, object]) -> Target:
    kinds = {field.name: str(field.type) for field in fields(Target)}
    keys = dict[str, object]()
    if core := str(given.get("core", "")):
        if core not in CORES:
            raise unknown("core", core, CORES)
        given = {**CORES[core], **given}
        if given["dram_writable"] is True:
            raise NpucError(
                "a CPU keeps every tensor in its arena, so 'dram_writable' must be false"
            )
    for key, value in given.items():
        if key not in kinds:
            raise unknown("key", key, kinds)
        if (key, value) != ("flash", 0):
            is_size = key in _SIZES
            keys[key] = parse_size(str(value)) if is_size else _checked(key, kinds[key], value)
    if missing := [f.name for f in fields(Target) if f.name not in keys and f.default is MISSING]:
        raise NpucError(f"missing {', '.join(missing)}")
    target = cast(Callable[..., Target], Target)(**keys)
    if not target.streamed_pixels:
        raise NpucError("the accumulators must hold four bytes for each channel of a block")
    op_names(target.lacks)
    return target


def _checked(key: str, kind: str, value: object) -> object:
    found = type(value).__name__
    if found != kind and (found, kind) != ("int", "float"):
        wanted = {"str": "text", "bool": "true or false", "int": "a whole number"}
        raise NpucError(f"'{key}' must be {wanted.get(kind, 'a number')}, not {value!r}")
    if kind == "bool" or not isinstance(value, int | float) or (not value and key in _MAY_BE_ZERO):
        return value
    if not value > 0:
        raise NpucError(f"'{key}' must be positive, not {value}")
    if not 1e-9 <= value <= 1e15:
        raise NpucError(f"'{key}' must be from 1e-9 to 1e15, not {value}")
    return value


def record_target(module: ModuleOp, target: Target) -> None:
    entries = {key.name: _as_attribute(getattr(target, key.name)) for key in fields(target)}
    module.attributes[_ATTRIBUTE] = DictionaryAttr(entries)


def recorded_target(module: ModuleOp) -> Target:
    """The machine that a module was lowered for; `edge` if it does not say."""
    stored = module.attributes.get(_ATTRIBUTE)
    return load_target() if stored is None else _from_attribute(stored)


@lru_cache(maxsize=16)  # nearly every pass asks
def _from_attribute(stored: Attribute) -> Target:
    try:
        if isinstance(stored, DictionaryAttr):
            return _from_keys({key: _as_value(value) for key, value in stored.data.items()})
        raise NpucError("must be a dictionary")
    except (NpucError, TypeError, ValueError) as error:
        raise NpucError(f"the module's {_ATTRIBUTE}: {error}") from None


def _as_attribute(value: str | float) -> Attribute:
    if isinstance(value, str):
        return StringAttr(value)
    if isinstance(value, float):
        return FloatAttr(value, f64)
    return IntegerAttr.from_bool(value) if isinstance(value, bool) else IntegerAttr(value, i64)


def _as_value(attribute: Attribute) -> object:
    if isinstance(attribute, StringAttr):
        return attribute.data
    if isinstance(attribute, BytesAttr):  # how xDSL reads back text that is not ASCII
        return attribute.data.decode()
    if isinstance(attribute, IntegerAttr | FloatAttr):
        return bool(attribute.value.data) if attribute.type == i1 else attribute.value.data
    return str(attribute)
