"""Running and inspecting lazy expressions, and their gradients."""

from typing import Any

from . import _errors, _graph, _running
from ._program import program_for
from ._report import Report
from ._running import Lowering
from ._tensor import Operand, Tensor, operand, write


def eval(
    *expressions: Operand,
    lowering: Lowering = "automatic",
    rewrite: bool = True,
    memory_limit: int | None = None,
) -> Any:
    """Runs the expressions in one plan, which shares their work. The options are those of `jit`.

    The results are arrays of the library that the inputs are of: one, or a tuple of several.
    """
    _graph.forbid_reuse()
    program, sources = program_for([*map(Tensor, expressions)])
    options = _running.options(lowering, rewrite, memory_limit)
    results = _running.runner_for(sources)(program, sources, options)
    return results[0] if len(results) == 1 else tuple(results)


def explain(
    *expressions: Operand,
    lowering: Lowering = "automatic",
    rewrite: bool = True,
    memory_limit: int | None = None,
    target: str = "",
) -> Report:
    """The plan that would run them. `target` may name a GPU that is not there, such as "sm_90"."""
    program, sources = program_for([*map(Tensor, expressions)])
    return Report(
        program.explain(sources, _running.options(lowering, rewrite, memory_limit, target))
    )


def _gradients(value: Operand, cotangent: object, operands: tuple[Any, ...]) -> Any:
    if _graph.is_within_no_grad():
        raise _errors.GradientError("no gradient can be taken within torch.no_grad()")
    is_listed = len(operands) == 1 and isinstance(operands[0], (list, tuple))
    listed = operands[0] if is_listed else operands
    root = Tensor(value)
    variables = [_graph.variable_in(root, operand(each)) for each in listed]
    if (trace := _graph.current_trace.get()) is not None:
        constant = set(map(id, _graph.nodes_beneath(trace.taken_as_numbers)))
        if any(id(variable) in constant for variable in variables):
            raise _errors.lost_gradient()
    several = write("grad", root, cotangent, *variables)
    gradients = [write("element", several, place) for place in range(len(listed))]
    return gradients if is_listed else gradients[0] if len(gradients) == 1 else tuple(gradients)


def grad(loss: Operand, *operands: Operand) -> Any:
    """The lazy gradient of one number for each input.

    It gives one, a tuple of several, or a list for a list. That of a sparse input has its pattern.
    """
    return _gradients(loss, None, operands)


def vjp(value: Operand, cotangent: Operand, *operands: Operand) -> Any:
    """As `grad` of `(detach(cotangent) * value).sum()`."""
    return _gradients(value, operand(cotangent), operands)


def detach(a: Operand) -> Tensor:
    """The same values, through which no gradient flows."""
    return write("detach", operand(a))
