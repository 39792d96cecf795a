"""Local functions: those that a node calls, and their bodies in place of the calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set

from ...errors import NpucError
from .protos import STANDARD, domain_of, nested_nodes, pb, subgraphs, without
from .scopes import UniqueNames, local_names, names_read, rename

Functions = Mapping[tuple[str, str, str], pb.FunctionProto]
"""By domain, name and overload."""
_MOST_NODES, _MOST_DEPTH = 2**20, 64


def by_key(functions: Sequence[pb.FunctionProto]) -> Functions:
    return {(f.domain, f.name, f.overload): f for f in functions}


def callee(node: pb.NodeProto, functions: Functions) -> pb.FunctionProto | None:
    return functions.get((node.domain, node.op_type, node.overload))


def called(nodes: Sequence[pb.NodeProto], functions: Functions) -> list[pb.FunctionProto]:
    """The functions that these nodes need, at any depth."""
    pending, needed = list(nodes) if functions else [], dict[int, pb.FunctionProto]()
    while pending:
        for inner in nested_nodes(pending.pop()):
            if (function := callee(inner, functions)) and id(function) not in needed:
                needed[id(function)] = function
                pending += function.node
                pending.append(pb.NodeProto(attribute=function.attribute_proto))
    return list(needed.values())


def adopt_opsets(model: pb.ModelProto, only: Set[str] | None = None) -> None:
    """Import the domains that only the model's functions do, as their nodes need outside them."""
    for function in model.functions:
        for entry in function.opset_import:
            aliases = STANDARD if entry.domain in STANDARD else (entry.domain,)
            is_wanted = only is None or not only.isdisjoint(aliases)
            if is_wanted and not any(own.domain in aliases for own in model.opset_import):
                model.opset_import.add(domain=aliases[0], version=entry.version)


def inlined(model: pb.ModelProto) -> pb.ModelProto:
    """A model that does the same with no functions. ONNX's inliner forgets default attributes."""
    if not model.functions:
        return model
    result = without(model)
    adopt_opsets(result)
    result.ClearField("functions")
    _expand(result, by_key(model.functions))
    return result


def _expand(model: pb.ModelProto, functions: Functions) -> None:
    whole = pb.NodeProto()
    whole.attribute.add(g=model.graph)
    free = [name for node in model.graph.node for name in names_read(node)]
    _Inliner(functions, UniqueNames(*local_names(whole), *free)).expand(model.graph, ())


def inlined_where_safe(model: pb.ModelProto) -> pb.ModelProto:
    """A model in which only those functions remain whose bodies might not mean the same."""
    functions = by_key(model.functions)
    versions: dict[str, int] = {}
    for holder in (model, *model.functions):
        for entry in holder.opset_import:
            versions.setdefault(domain_of(entry), entry.version)
    safe = {key: f for key, f in functions.items() if _is_portable(f, versions)}
    if _expanded_size(model.graph.node, functions, {}) > _MOST_NODES:
        raise NpucError(f"its local functions come to more than the limit of {_MOST_NODES} nodes")
    if not safe:
        return model
    result = without(model)
    _expand(result, safe)
    kept = [without(function) for function in called(result.graph.node, functions)]
    nodes = [inner for node in result.graph.node for inner in nested_nodes(node)]
    adopt_opsets(result, {node.domain for node in nodes})
    result.ClearField("functions")
    result.functions.extend(kept)
    return result


def _is_portable(function: pb.FunctionProto, versions: Mapping[str, int]) -> bool:
    """A runtime prefers its own op to a function of that name, and an opset may change an op."""
    if function.domain in STANDARD or function.domain.startswith(("ai.onnx", "com.microsoft")):
        return False
    for entry in function.opset_import:
        if (version := versions[domain_of(entry)]) != entry.version:
            nodes = (inner for node in function.node for inner in nested_nodes(node))
            if not all(_is_unchanged(node, entry, version) for node in nodes):
                return False
    return True


def _is_unchanged(node: pb.NodeProto, own: pb.OperatorSetIdProto, version: int) -> bool:
    from onnx import defs

    if (domain := domain_of(node)) != domain_of(own):
        return True
    try:
        schemas = [defs.get_schema(node.op_type, each, domain) for each in (own.version, version)]
    except (defs.SchemaError, TypeError):
        return False
    return schemas[0].since_version == schemas[1].since_version


def _expanded_size(
    nodes: Sequence[pb.NodeProto], functions: Functions, sizes: dict[int, int], depth: int = 0
) -> int:
    """How many nodes these come to, found without building them."""
    total = 0
    for node in (inner for outer in nodes for inner in nested_nodes(outer)):
        if (function := callee(node, functions)) and id(function) not in sizes:
            if depth == _MOST_DEPTH:
                nesting = f"calls itself, or lies more than {depth} calls deep"
                raise NpucError(f"the function '{function.name}' {nesting}")
            sizes[id(function)] = _expanded_size(function.node, functions, sizes, depth + 1)
        total += sizes[id(function)] if function else 1
    return total


class _Inliner:
    def __init__(self, functions: Functions, names: UniqueNames) -> None:
        self.functions, self.names = functions, names

    def expand(self, graph: pb.GraphProto, callers: tuple[int, ...]) -> None:
        nodes = [new for node in graph.node for new in self._nodes(without(node), callers)]
        graph.ClearField("node")
        graph.node.extend(nodes)

    def _nodes(self, node: pb.NodeProto, callers: tuple[int, ...]) -> Iterator[pb.NodeProto]:
        for graph in subgraphs(node):
            self.expand(graph, callers)
        if (function := callee(node, self.functions)) is None:
            yield node
            return
        if id(function) in callers:
            raise NpucError(f"the function '{function.name}' calls itself")
        for inner in self._body(node, function):
            yield from self._nodes(inner, (*callers, id(function)))

    def _body(self, call: pb.NodeProto, function: pb.FunctionProto) -> list[pb.NodeProto]:
        """The function's nodes, on the caller's values and attributes."""
        body = [without(node) for node in function.node]
        names = dict.fromkeys(function.input, "") | dict(zip(function.input, call.input))  # noqa: B905
        made = {name for node in body for name in node.output if name}
        copies: list[pb.NodeProto] = []
        for formal, actual in zip(function.output, call.output, strict=False):
            if actual and formal in made and formal not in names:
                names[formal] = actual
            elif actual:  # an input that is passed through, or a result that is given twice
                copies.append(pb.NodeProto(op_type="Identity", input=[names.get(formal, formal)]))
                copies[-1].output.append(actual)
        names |= {name: self.names.take(name) for name in sorted(made - names.keys())}
        given = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
        for node in body:
            rename(node, names, self.names.take)
            _resolve(node, given)
            node.name = f"{call.name or call.op_type}/{node.name or node.op_type}"
        return body + copies


def _resolve(node: pb.NodeProto, given: Mapping[str, pb.AttributeProto]) -> None:
    """Put the caller's attributes in place of references. With none, the op's default holds."""
    for inner in list(nested_nodes(node)):
        for index, attribute in reversed(list(enumerate(inner.attribute))):
            name, reference = attribute.name, attribute.ref_attr_name
            if reference and reference in given:
                attribute.CopyFrom(given[reference])
                attribute.name = name
            elif reference:
                del inner.attribute[index]
