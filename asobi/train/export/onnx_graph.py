"""A policy file's networks as one ONNX graph, from raw observations to actions. See docs/ecosystem.md."""

import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from asobi.core.errors import AsobiError
from asobi.policies.file import Header, PolicyContents, arrays_of_part, make_network
from asobi.policies.network import Network

# These are of 2020, so that the runtime on an old robot reads the file.
OPSET = 13
IR_VERSION = 7


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add a node, and return the name of its result. An input is such a name, or else a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: ArrayLike) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _add_network(graph: _Graph, observation: str, network: Network) -> str:
    """Add a network, which computes in 64 bits as `Network` does. Return the name of its action."""
    shape = network.architecture
    bound = network.architecture.observation_clip
    doubles = {name: graph.add("Cast", array, to=TensorProto.DOUBLE) for name, array in sorted(network.arrays.items())}
    values = graph.add("Sub", graph.add("Cast", observation, to=TensorProto.DOUBLE), doubles["observation.mean"])
    values = graph.add("Clip", graph.add("Div", values, doubles["observation.std"]), -bound, bound)
    for index in range(shape.layers):
        if index and shape.activation == "silu":
            values = graph.add("Mul", values, graph.add("Sigmoid", values))
        elif index:
            values = graph.add(shape.activation.capitalize(), values)
        values = graph.add("Gemm", values, doubles[f"layers.{index}.weight"], doubles[f"layers.{index}.bias"], transB=1)
    if shape.output == "argmax":
        return graph.add("ArgMax", values, axis=1, keepdims=0)
    values = graph.add("Tanh", values) if shape.output == "tanh" else graph.add("Clip", values, -1.0, 1.0)
    return graph.add("Cast", values, to=TensorProto.FLOAT)


def _add_policy(graph: _Graph, observation: str, contents: PolicyContents, label: str) -> str:
    header, arrays = contents
    if header.controller:
        raise AsobiError(
            f"{label} is the controller {header.controller.name}, which is code, and ONNX holds only networks; "
            "'asobi train --init' fits a network to a controller"
        )
    if not header.composite:
        return _add_network(graph, observation, make_network(header, arrays))
    names = [name for name, _ in header.observation]
    actions = []
    for part in dict.fromkeys(name.partition(".")[0] for name, _ in header.action):
        if part not in header.composite or f"turn.{part}" not in names:
            raise AsobiError(f"{label} lacks its part {part}")
        columns = [index for index, name in enumerate(names) if name.startswith(f"{part}.")]
        seen = graph.add("Gather", observation, columns, axis=1)
        action = _add_policy(
            graph, seen, (header.composite[part], arrays_of_part(arrays, part)), f"the {part} of {label}"
        )
        turn = graph.add("Gather", observation, [names.index(f"turn.{part}")], axis=1)
        actions.append(graph.add("Where", graph.add("Greater", turn, np.float32(0)), action, np.float32(0)))
    return graph.add("Concat", *actions, axis=1)


def _metadata(header: Header) -> dict[str, str]:
    described = {name: json.dumps(getattr(header, name)) for name in ("observation", "action", "limits", "options")}
    return {"format": str(header.format), "env": header.env, "command": header.command, **described}


def onnx_model(name: str, contents: PolicyContents) -> ModelProto:
    """The model of a network, or of a composite of networks. `name` is what the user called it."""
    header = contents[0]
    graph = _Graph()
    graph.nodes.append(helper.make_node("Identity", [_add_policy(graph, "observation", contents, name)], ["action"]))
    observation = helper.make_tensor_value_info("observation", TensorProto.FLOAT, ["batch", len(header.observation)])
    if header.network and header.network.output == "argmax":
        action = helper.make_tensor_value_info("action", TensorProto.INT64, ["batch"])
    else:
        action = helper.make_tensor_value_info("action", TensorProto.FLOAT, ["batch", len(header.action)])
    model = helper.make_model(
        helper.make_graph(graph.nodes, header.env, [observation], [action], graph.constants),
        producer_name="asobi",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    helper.set_model_props(model, _metadata(header.shareable()))
    return model
