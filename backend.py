"""The standard `onnx.backend` interface.

On the device `CPU` the optimised graph is evaluated. On `NPU` it is compiled for each shape of
input and runs on the simulator; keyword arguments go to `npuc.compile`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from . import api
from .dialects.module import defaults, entry, input_names
from .errors import NpucError, unknown
from .formats import models
from .formats.onnx import from_message
from .plugins import load_installed

DEVICES = ("CPU", "NPU")


class BackendRep(base.BackendRep):
    def __init__(self, model: onnx.ModelProto, device: str, options: dict[str, Any]) -> None:
        load_installed()
        self.module = api.optimize(from_message(model))
        self.device, self.options = device, options
        self.programs: dict[Any, api.Program] = {}

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Take inputs by name or in order, and give outputs that serve both ways."""
        feeds = self._named(inputs)
        if self.device == "CPU":
            outputs = api.evaluate(self.module, feeds)
        else:
            outputs = self._program(defaults(self.module) | feeds).run(feeds)
        return base.namedtupledict("Outputs", list(outputs))(*outputs.values())

    def _named(self, inputs: Any) -> dict[str, Any]:
        if isinstance(inputs, Mapping):
            return dict(inputs)
        values = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
        names, optional = input_names(entry(self.module)), defaults(self.module)
        if len(values) != len(names):
            names = [name for name in names if name not in optional]
        if len(values) != len(names):
            raise NpucError(f"the model takes {len(names)} input(s), not {len(values)}")
        return dict(zip(names, values, strict=True))

    def _program(self, feeds: Mapping[str, Any]) -> api.Program:
        shapes = {name: x.shape for name, x in feeds.items() if isinstance(x, np.ndarray)}
        if (key := tuple(shapes.items())) not in self.programs:
            module = models.with_shapes(self.module.clone(), shapes)
            self.programs[key] = api.compile(module, **self.options)
        return self.programs[key]


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise unknown("device", device, DEVICES)
        return BackendRep(model, device.partition(":")[0], kwargs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node at `opset_version`, by default the newest."""
        opset = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.ModelProto(ir_version=onnx.IR_VERSION)
        model.opset_import.add(version=opset)
        model.graph.node.append(node)
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        for name, array in feeds.items():
            code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, code, array.shape))
        for name in filter(None, node.output):
            model.graph.output.add(name=name)
        return cls.run_model(model, feeds, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] in DEVICES


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
is_compatible = Backend.is_compatible
