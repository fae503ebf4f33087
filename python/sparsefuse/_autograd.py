"""A program as one node of PyTorch's autograd. Its backward pass is another program."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad

from . import _core, _errors, _sources, _torch
from ._program import Program


def run(program: Program, sources: Sequence[Any], options: _core.Options) -> Sequence[Any]:
    """The results, as PyTorch's tensors."""
    may_have_tangents = forward_ad._current_level >= 0
    if not may_have_tangents and not any(map(_sources.needs_gradient, sources)):
        return _evaluate(program, sources, options)
    fixed = [each._for_one_run() if isinstance(each, _sources.State) else each for each in sources]
    results: Sequence[Any] = Fused.apply(program, options, *fixed)
    return results


def _evaluate(program: Program, sources: Sequence[Any], options: _core.Options) -> list[Any]:
    def results() -> list[Any]:
        return [result and _torch.exported(result, gpu) for result in program.run(sources, options)]

    gpu = _torch.gpu_among(sources)
    if gpu is None:
        return results()
    with _torch.current_stream(gpu):
        return results()


def _sources_of(context: Any) -> list[Any]:
    """Those of the forward pass, which the backward pass reads again."""
    changed = _errors.GradientError(
        "an input of a jitted function was changed in place (an inplace operation) between the "
        "forward and the backward pass, so its gradient would be wrong; change a copy instead"
    )
    try:
        tensors = iter(context.saved_tensors)
    except RuntimeError as error:
        raise (
            changed if "inplace" in str(error) else _errors.GradientError(*error.args)
        ) from error
    sources = [next(tensors) if other is None else other for other in context.others]
    if [*map(_sources.stamp, sources)] != context.stamps:
        raise changed
    return sources


class Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        context: Any, program: Program, options: _core.Options, *sources: Any
    ) -> tuple[Any, ...]:
        results = _evaluate(program, sources, options)
        context.program, context.options = program, options
        context.others = [None if torch.is_tensor(source) else source for source in sources]
        context.stamps = [*map(_sources.stamp, sources)]
        context.save_for_backward(*filter(torch.is_tensor, sources))
        context.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> NoReturn:
        raise _errors.GradientError("a jitted function has no forward-mode derivative")

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        sources = _sources_of(context)
        given = {place: each for place, each in enumerate(cotangents) if each is not None}
        wanted = tuple(place for place, needs in enumerate(context.needs_input_grad[2:]) if needs)
        gradients: list[Any] = [None] * len(sources)
        if given:
            program = context.program.backward(tuple(given), wanted, torch.is_grad_enabled())
            seeds = [each if _is_matrix(each) else each.to_dense() for each in given.values()]
            found = run(program, [*sources, *seeds], context.options)
            for place, gradient in zip(wanted, found, strict=True):
                gradients[place] = _in_layout_of(sources[place], gradient)
        return None, None, *gradients


def _is_matrix(cotangent: Any) -> bool:
    """Of the sparse tensors that PyTorch's own gradients may be, only those can be inputs."""
    return bool(cotangent.dim() == cotangent.sparse_dim() == 2)


def _in_layout_of(source: Any, gradient: Any) -> Any:
    if gradient is None or gradient.layout == source.layout:
        return gradient
    return gradient.to_sparse(layout=source.layout)
