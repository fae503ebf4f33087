"""`jit`: a function that is traced once, and then runs as one plan with no Python."""

from __future__ import annotations

import functools
import inspect
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, overload

from . import _core, _errors, _graph, _running, _sources, _trees
from ._environment import Environment
from ._graph import Node, Trace
from ._program import GuardFailed, Program, program_for
from ._report import Report
from ._running import Lowering

_MOST_KEYS = 64
_MOST_TRACES_FOR_A_KEY = 8


@dataclass(frozen=True)
class _Output:
    position: int


@dataclass
class _Traced:
    """What one call of the function wrote."""

    program: Program
    captured: list[object]  # the sources that are not arguments
    results: Any  # with an `_Output` in the place of each array
    runner: _running.Runner

    def run(self, sources: list[object], options: _core.Options) -> Any:
        arrays = self.runner(self.program, sources + self.captured, options)
        if type(self.results) is _Output:
            return arrays[0]
        return _trees.mapped(
            self.results,
            lambda each, _: arrays[each.position] if isinstance(each, _Output) else each,
        )


class _Call:
    """Calls a function on leaves in the place of its arrays, and notes what it does."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], keywords: Any) -> None:
        self.trace = Trace()
        self.sources: list[object] = []
        self._names: dict[int, str] = {}
        self._outputs: list[Node] = []

        named = zip(args, _parameter_names(function), strict=False)
        args = [_trees.mapped(each, self._parameter, name) for each, name in named]
        keywords = {
            name: _trees.mapped(each, self._parameter, name) for name, each in keywords.items()
        }
        token = _graph.current_trace.set(self.trace)
        try:
            self._results = _trees.mapped(function(*args, **keywords), self._output)
        finally:
            _graph.current_trace.reset(token)

    def traced(self, is_guarded: bool) -> _Traced:
        guards = self.trace.guards.values() if is_guarded else ()
        program, captured = program_for(self._outputs, self.trace.parameters, self._names, guards)
        return _Traced(
            program, captured, self._results, _running.runner_for(self.sources + captured)
        )

    def _parameter(self, argument: object, name: str) -> object:
        source = _trees.source_in(argument)
        if source is None:
            return argument
        self._names[len(self.sources)] = name
        self.sources.append(source)
        self.trace.parameters.append(_graph.new_leaf(source, name))
        return self.trace.parameters[-1]

    def _output(self, result: object, _: str) -> object:
        if _sources.is_array(result):
            result = _graph.leaf_of(result)
        if isinstance(result, Node) and result._item.kind in ("dense", "sparse", "indices"):
            self._outputs.append(result)
            return _Output(len(self._outputs) - 1)
        try:
            _trees.key_of(result, sources := [])
        except _trees.NoKey:
            sources = [result]
        if sources:
            raise _errors.TypeError(
                "a jitted function returns arrays and plain values, in tuples, lists and dicts, "
                f"and not a {type(result).__name__}"
            )
        return result


def _parameter_names(function: Callable[..., Any]) -> Any:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        parameters = inspect.signature(lambda *args: None).parameters.values()
    yield from (each.name for each in parameters if each.kind < each.VAR_POSITIONAL)
    yield from (f"args[{n}]" for n in range(1 << 62))


class Jitted:
    """What `sf.jit` makes of a function."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        if not callable(function):
            raise _errors.TypeError(f"jit needs a function, and got a {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._options = _running.options(**options)
        self._traces: dict[Hashable, tuple[_Traced, ...]] = {}
        self._environment: Environment | None = None
        self._tracing = threading.RLock()

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if _graph.current_trace.get() is not None:
            return self._lazily(args, keywords)
        sources: list[object] = []
        try:
            given = _trees.key_of((args, keywords) if keywords else args, sources)
            key = given, bool(keywords), _sources.are_gradients_enabled()
        except _trees.NoKey:
            key = None
        results = self._by_known_trace(key, sources)
        return (
            self._by_new_trace(key, sources, args, keywords) if results is GuardFailed else results
        )

    def explain(self, *args: Any, **keywords: Any) -> Report:
        """The plan that a call with these arguments would run."""
        call = _Call(self._function, args, keywords)
        traced = call.traced(is_guarded=False)
        return Report(traced.program.explain(call.sources + traced.captured, self._options))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> str:
        """As for a function, a copy is the same object, and a pickle holds its name."""
        return str(getattr(self, "__qualname__", ""))

    def __repr__(self) -> str:
        return f"<sparsefuse.jit of {getattr(self._function, '__qualname__', self._function)}>"

    def _lazily(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        def lazy(each: object, _: str) -> object:
            return _graph.leaf_of(each) if _sources.is_array(each) else each

        return self._function(*_trees.mapped(args, lazy), **_trees.mapped(keywords, lazy))

    def _by_known_trace(self, key: Hashable, sources: list[object]) -> Any:
        """`GuardFailed` itself, if none holds."""
        environment, traces = self._environment, self._traces.get(key)
        if traces and environment is not None and not environment.has_changed():
            for traced in traces:
                try:
                    return traced.run(sources, self._options)
                except GuardFailed:
                    continue
        return GuardFailed

    def _by_new_trace(
        self, key: Hashable, sources: list[object], args: Sequence[Any], keywords: dict[str, Any]
    ) -> Any:
        if _has_only_lazy_arrays((args, keywords)):
            return self._lazily(args, keywords)
        if key is None:
            call = _Call(self._function, args, keywords)
        else:
            known = self._traces.get(key)
            with self._tracing:
                was_traced_meanwhile = self._traces.get(key) is not known
                if not was_traced_meanwhile:
                    call = self._traced_and_kept(key, args, keywords)
            if was_traced_meanwhile:
                return self(*args, **keywords)
        return call.traced(is_guarded=False).run(call.sources, self._options)

    def _traced_and_kept(
        self, key: Hashable, args: Sequence[Any], keywords: dict[str, Any]
    ) -> _Call:
        if self._environment is not None and self._environment.has_changed():
            self._traces = {}
        call = _Call(self._function, args, keywords)
        # Taken now, so that a function that counts its calls has not changed it.
        environment = Environment(self._function)
        traced = call.traced(is_guarded=True)
        if _is_reusable(call.trace, traced, environment):
            traces = {each: kept for each, kept in self._traces.items() if each != key}
            traces[key] = (traced, *self._traces.get(key, ()))[:_MOST_TRACES_FOR_A_KEY]
            self._traces = dict(list(traces.items())[-_MOST_KEYS:])
        self._environment = environment if self._traces else None
        return call


class _Method:
    """A jitted function that is an attribute of a class, with its object."""

    def __init__(self, jitted: Jitted, instance: object) -> None:
        self.__wrapped__ = types.MethodType(jitted, instance)
        self.explain = types.MethodType(jitted.explain, instance)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*args, **keywords)


def _has_only_lazy_arrays(arguments: object) -> bool:
    members: list[object] = []
    _trees.mapped(arguments, lambda each, _: members.append(each))
    is_foreign = map(_sources.is_array, members)
    return any(isinstance(each, Node) for each in members) and not any(is_foreign)


def _is_reusable(trace: Trace, traced: _Traced, environment: Environment) -> bool:
    """An array that the function made for itself may differ in the next call."""
    constants = set(map(id, trace.constants))
    captured = set(map(id, traced.captured)) - constants
    return trace.is_reusable and environment.is_complete and captured <= environment.sources.keys()


@overload
def jit(function: Callable[..., Any], /) -> Jitted: ...
@overload
def jit(
    *, lowering: Lowering = ..., rewrite: bool = ..., memory_limit: int | None = ...
) -> Callable[[Callable[..., Any]], Jitted]: ...
@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    lowering: Lowering = ...,
    rewrite: bool = ...,
    memory_limit: int | None = ...,
) -> Jitted: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    lowering: Lowering = "automatic",
    rewrite: bool = True,
    memory_limit: int | None = None,
) -> Any:
    """Makes a function of arrays run as one fused plan.

    The function is called once with lazy tensors, and what it wrote is reused for new data, sizes
    and patterns. NumPy's and SciPy's arrays give the same; PyTorch's tensors give tensors, and the
    call is one node for autograd.

    Args:
        lowering: "jit" generates kernels, "library" calls libraries, and "automatic" chooses.
        rewrite: False computes the expression as it is written.
        memory_limit: The most bytes for results and temporaries; by default, what is free.
    """
    decorate = functools.partial(
        Jitted, lowering=lowering, rewrite=rewrite, memory_limit=memory_limit
    )
    return decorate if function is None else decorate(function)
