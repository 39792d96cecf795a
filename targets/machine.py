"""A machine as data: a preset, or a user's TOML file of the same form."""

from __future__ import annotations

import math
import re
import tomllib
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.syntax import Literal
from ..errors import NpucError, unknown

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
LARGEST_SRAM = 2**32
_ATTRIBUTE = "npu.target"
_SIZES = ("sram", "accumulators")
_MAY_BE_ZERO = ("f16_macs", "f32_macs", "instruction_cycles", "dram_latency")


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

    @property
    def streamed_pixels(self) -> int:
        """How many pixels one pass over streamed weights can serve: what the accumulators hold."""
        return self.accumulators // (4 * self.channel_block)

    @property
    def has_floats(self) -> bool:
        return self.f16_macs + self.f32_macs > 0

    def mac_rate(self, dtype: np.dtype[Any]) -> float:
        """Multiply-accumulates a cycle. Twice the width takes four times as long."""
        if dtype.kind != "f":
            return self.int8_macs / dtype.itemsize**2
        return self.f16_macs if dtype.itemsize == 2 else self.f32_macs / (dtype.itemsize / 4) ** 2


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


def _from_keys(keys: dict[str, Any]) -> Target:
    kinds = {field.name: str(field.type) for field in fields(Target)}
    for key, value in keys.items():
        if key not in kinds:
            raise unknown("key", key, kinds)
        keys[key] = parse_size(value) if key in _SIZES else _checked(key, kinds[key], value)
    if missing := [key for key in kinds if key not in keys and key != "epilogue"]:
        raise NpucError(f"missing {', '.join(missing)}")
    target = Target(**keys)
    if not target.streamed_pixels:
        raise NpucError("the accumulators must hold four bytes for each channel of a block")
    return target


def _checked(key: str, kind: str, value: Any) -> Any:
    found = type(value).__name__
    if found != kind and (found, kind) != ("int", "float"):
        wanted = {"str": "text", "bool": "true or false", "int": "a whole number"}
        raise NpucError(f"'{key}' must be {wanted.get(kind, 'a number')}, not {value!r}")
    if kind in ("int", "float") and not (
        0 < value < math.inf or (value == 0 and key in _MAY_BE_ZERO)
    ):
        raise NpucError(f"'{key}' must be positive, not {value}")
    return value


def record_target(module: ModuleOp, target: Target) -> None:
    module.attributes[_ATTRIBUTE] = Literal(tuple(asdict(target).items()))


def recorded_target(module: ModuleOp) -> Target:
    """The machine that a module was lowered for; `edge` if it does not say."""
    stored = module.attributes.get(_ATTRIBUTE)
    if stored is None:
        return load_target()
    try:
        return _from_keys(dict(stored.data if isinstance(stored, Literal) else ()))
    except (NpucError, TypeError, ValueError) as error:
        raise NpucError(f"the module's {_ATTRIBUTE}: {error}") from None
