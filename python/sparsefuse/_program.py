"""The operations beneath some nodes, as a tape that the library plays on any inputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _core, _graph, _sources
from ._graph import Guard, Node

Step = tuple[Any, ...]


class GuardFailed(Exception):
    """A program does not hold for the inputs that it was given."""


class Program:
    """It holds no source, so it can be kept for as long as its function."""

    def __init__(self, steps: list[Step], inputs: list[int], outputs: list[int]) -> None:
        self._steps, self._inputs, self._outputs = steps, inputs, outputs
        self._compiled = _core.Program(steps, outputs)
        self._backward: dict[object, Program] = {}

    def run(self, sources: Sequence[object], options: _core.Options | None) -> list[Any]:
        """One plan makes all the results. With no options they stay lazy."""
        results = self._compiled.run([*map(_sources.imported, sources)], options)
        if results is None:
            raise GuardFailed
        return results

    def explain(self, sources: Sequence[object], options: _core.Options) -> _core.Report:
        report = self._compiled.explain([*map(_sources.imported, sources)], options)
        if report is None:
            raise GuardFailed
        return report

    def backward(
        self, outputs: tuple[int, ...], inputs: tuple[int, ...], is_differentiable: bool
    ) -> "Program":
        """From this one's sources and cotangents of `outputs`, it gives gradients of `inputs`."""
        key = (outputs, inputs, is_differentiable)
        if key not in self._backward:
            self._backward[key] = self._with_gradients(*key)
        return self._backward[key]

    def _with_gradients(
        self, outputs: tuple[int, ...], inputs: tuple[int, ...], is_differentiable: bool
    ) -> "Program":
        steps, all_inputs = list(self._steps), list(self._inputs)

        def add(*step: Any) -> int:
            steps.append(step)
            return len(steps) - 1

        operands: list[object] = [len(outputs), not is_differentiable]
        for output in outputs:
            all_inputs.append(add(len(all_inputs), "cotangent"))
            operands += [_core.Slot(self._outputs[output]), _core.Slot(all_inputs[-1])]
        operands += [_core.Slot(self._inputs[each]) for each in inputs]
        gradients = _core.Slot(add("pull_back", operands))
        return Program(
            steps, all_inputs, [add("element", (gradients, n)) for n in range(len(inputs))]
        )


def program_for(
    outputs: Sequence[Node],
    parameters: Sequence[Node] = (),
    names: Mapping[int, str] | None = None,
    guards: Iterable[Guard] = (),
) -> tuple[Program, list[object]]:
    """Its sources are those of the parameters, and then the others, which are returned with it.

    `names` are those of parameters, by their positions.
    """
    steps: list[Step] = [(n, (names or {}).get(n, "")) for n in range(len(parameters))]
    inputs = list(range(len(parameters)))
    slots = {id(parameter): slot for slot, parameter in enumerate(parameters)}
    captured: dict[int, tuple[object, int]] = {}

    def operand(each: object) -> object:
        return _core.Slot(slots[id(each)]) if isinstance(each, Node) else each

    guards = list(guards)
    nodes = _graph.nodes_beneath([*outputs, *(guard.node for guard in guards)])
    # In the order of writing, a guard comes before all that depends on it.
    written: list[Node | Guard] = [*nodes, *guards]
    for each in sorted(written, key=lambda each: each._serial):
        if isinstance(each, Guard):
            steps.append(
                (operand(each.node), each.fact, _core.fact_about(each.node._item, each.fact))
            )
        elif each._operation is not None:
            slots[id(each)] = len(steps)
            steps.append((each._operation, [*map(operand, each._operands)]))
        elif id(each) not in slots:
            if id(each._source) not in captured:
                captured[id(each._source)] = each._source, len(steps)
                inputs.append(len(steps))
                steps.append((len(inputs) - 1, ""))
            slots[id(each)] = captured[id(each._source)][1]
    program = Program(steps, inputs, [slots[id(output)] for output in outputs])
    return program, [source for source, _ in captured.values()]
