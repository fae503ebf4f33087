"""Running programs, and giving their results to NumPy, SciPy or PyTorch."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal

from . import _core, _graph, _numpy, _sources
from ._graph import Node
from ._program import Program, program_for

Lowering = Literal["automatic", "jit", "library"]
Runner = Callable[[Program, Sequence[Any], _core.Options], Sequence[Any]]


def options(
    lowering: Lowering = "automatic",
    rewrite: bool = True,
    memory_limit: int | None = None,
    target: str = "",
) -> _core.Options:
    return _core.Options(lowering, bool(rewrite), _graph.plain(memory_limit), str(target))  # type: ignore[arg-type]


DEFAULT_OPTIONS = options()


def runner_for(sources: Sequence[object]) -> Runner:
    """Results are of the library that the inputs are of, and PyTorch comes first."""
    libraries = [_sources.library_of(kind) for kind in map(type, sources)]
    if "torch" in libraries:
        from . import _autograd

        return _autograd.run
    sparse = [each for each, library in zip(sources, libraries, strict=True) if library == "scipy"]
    as_matrix = bool(sparse) and isinstance(sparse[0], sys.modules["scipy.sparse"].spmatrix)

    def run(program: Program, given: Sequence[Any], chosen: _core.Options) -> list[Any]:
        return [_as_array(result, as_matrix) for result in program.run(given, chosen)]

    return run


def _as_array(result: _core.Item, as_matrix: bool) -> Any:
    if result.kind == "sparse":
        from . import _scipy

        return _scipy.matrices(result, as_matrix)
    array = _numpy.elements(result)
    return array if array.ndim else array[()]


def stream_for(sources: Sequence[object]) -> contextlib.AbstractContextManager[None]:
    """PyTorch's current stream, if one of them is its tensor on a GPU."""
    if not any(getattr(source, "is_cuda", False) for source in sources):
        return contextlib.nullcontext()
    from . import _torch

    return _torch.current_stream(_torch.gpu_among(sources) or 0)


def run_nodes(nodes: Sequence[Node], chosen: _core.Options | None = DEFAULT_OPTIONS) -> list[Any]:
    """Their items, from what their sources hold now."""
    program, sources = program_for(nodes)
    with stream_for(sources):
        return program.run(sources, chosen)


def at_once(operation: str, *given: object) -> Any:
    """An operation that runs where it is written, and whose result is a source of its own.

    A trace, and a gradient for PyTorch, must know where the result came from, so for them it runs
    again in each call.
    """
    node = _graph.new_node(Node, None, operation, tuple(map(_graph.plain, given)))
    is_traced = _graph.current_trace.get() is not None
    if is_traced or any(map(_sources.needs_gradient, _graph.sources_beneath([node]))):
        return _graph.write(operation, *given)
    return _graph.new_leaf(_sources.State(run_nodes([node], None)[0]))


def for_effect(operation: str, *given: object) -> None:
    _graph.forbid_reuse()
    run_nodes([_graph.new_node(Node, None, operation, tuple(map(_graph.plain, given)))], None)
