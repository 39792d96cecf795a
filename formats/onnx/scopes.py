"""Names in ONNX graphs: what a node reads and defines, the order of nodes, and renaming."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from ...errors import NpucError
from .protos import is_flat_standard, nested_nodes, pb, subgraphs


class UniqueNames:
    """Gives out names that differ from each other, and from those taken at the start."""

    def __init__(self, *taken: str) -> None:
        self.counts = dict.fromkeys(taken, 0)

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self.counts:
            self.counts[wanted] += 1
            name = f"{wanted}_{self.counts[wanted]}"
        self.counts[name] = 0
        return name


def _defined(graph: pb.GraphProto) -> Iterator[str]:
    yield from (part.name for part in (*graph.input, *graph.initializer))
    yield from (sparse.values.name for sparse in graph.sparse_initializer)
    for node in graph.node:
        yield from node.output


def names_read(node: pb.NodeProto) -> list[str]:
    """A node's inputs, and the outer values that the graphs inside it capture."""
    names = dict.fromkeys(node.input[:])
    if not is_flat_standard(node):
        for graph in subgraphs(node):
            local = set(_defined(graph))
            inner = [name for other in graph.node for name in names_read(other)]
            inner += [info.name for info in graph.output]
            names.update((name, None) for name in inner if name not in local)
    names.pop("", None)
    return list(names)


def local_names(node: pb.NodeProto) -> Iterator[str]:
    """The names that the graphs inside a node define."""
    for inner in nested_nodes(node):
        for graph in subgraphs(inner):
            yield from filter(None, _defined(graph))


def rename(node: pb.NodeProto, names: Mapping[str, str], local: Callable[[str], str] = str) -> None:
    """Rename what a node reads and gives, captured values included.

    A name that a graph inside it defines is another value there, and `local` renames that.
    """
    node.input[:] = [names.get(name, name) for name in node.input]
    node.output[:] = [names.get(name, name) for name in node.output]
    for graph in subgraphs(node):
        _rename_within(graph, names, local)


def _rename_within(
    graph: pb.GraphProto, outer: Mapping[str, str], local: Callable[[str], str]
) -> None:
    own = {name: local(name) for name in dict.fromkeys(_defined(graph)) if name}
    names = {**outer, **own}
    for node in graph.node:
        rename(node, names, local)
    sparse = [tensor.values for tensor in graph.sparse_initializer]
    for parts in (graph.input, graph.output, graph.value_info, graph.initializer, sparse):
        for part in parts:
            part.name = names.get(part.name, part.name)


def hoist_external(node: pb.NodeProto) -> list[pb.TensorProto]:
    """Take the external initialisers out of a node's graphs, which then capture them by new names.

    They can then stay in their file, like the main graph's.
    """
    hoisted: list[pb.TensorProto] = []
    taken = UniqueNames(*local_names(node), *names_read(node))
    for graph in [graph for inner in nested_nodes(node) for graph in subgraphs(inner)]:
        interface, names = {info.name for info in (*graph.input, *graph.output)}, dict[str, str]()
        for index, tensor in reversed(list(enumerate(graph.initializer))):
            if tensor.external_data and tensor.name not in interface:
                names[tensor.name] = name = taken.take(tensor.name)
                hoisted.append(moved := pb.TensorProto())
                moved.CopyFrom(tensor)
                moved.name = name
                del graph.initializer[index]
        for inner in graph.node if names else ():
            rename(inner, names)
    return hoisted


Wired = tuple[pb.NodeProto, list[str], list[str]]
"""A node, the names that it reads, and its outputs. Reading a message's lists is slow."""


def in_order(nodes: Iterable[pb.NodeProto], given: Container[str] | None = None) -> list[Wired]:
    """The nodes, each after those that it reads. Some tools save them unsorted.

    They may read the `given` names, or with None any that none of them defines.
    """
    wired = [(node, names_read(node), node.output[:]) for node in nodes]
    makers: dict[str, int] = {}
    for index, (_, _, outputs) in enumerate(wired):
        for name in filter(None, outputs):
            if name in makers or (given is not None and name in given):
                raise NpucError(f"the value '{name}' is defined twice")
            makers[name] = index
    is_sorted = True
    for index, (node, reads, _) in enumerate(wired):
        for name in reads:
            if name in makers:
                is_sorted &= makers[name] < index
            elif given is not None and name not in given:
                reader = node.name or node.op_type
                raise NpucError(f"node '{reader}' reads '{name}', which nothing defines")
    return wired if is_sorted else _sorted(wired, makers)


def _sorted(wired: Sequence[Wired], makers: Mapping[str, int]) -> list[Wired]:
    from graphlib import CycleError, TopologicalSorter

    nodes, reads, _ = zip(*wired, strict=True)
    sources = {i: [makers[n] for n in names if n in makers] for i, names in enumerate(reads)}
    try:
        return [wired[index] for index in TopologicalSorter(sources).static_order()]
    except CycleError as error:
        cycle = [nodes[i].name or next(filter(None, nodes[i].output)) for i in error.args[1]]
        shown = " -> ".join(cycle if len(cycle) <= 6 else [*cycle[:5], "..."])
        raise NpucError(f"the graph has a cycle: {shown}") from None
