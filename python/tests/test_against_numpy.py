"""Random expressions mean what the same text means in NumPy."""

import os
import random

import numpy as np
import pytest
import scipy.sparse
import scipy.special

import sparsefuse as sf

SEEDS = int(os.environ.get("SPARSEFUSE_TEST_SEEDS", "1500"))

NUMPY_FUNCTIONS = {
    "softmax": scipy.special.softmax,
    "log_softmax": scipy.special.log_softmax,
    "logsumexp": scipy.special.logsumexp,
    "norm": lambda a, axis, keepdims: np.sqrt(np.square(a).sum(axis, keepdims=keepdims)),
    "relu": lambda a: np.maximum(a, 0),
    "sigmoid": scipy.special.expit,
    "dense": lambda a: a,
    # Comparisons give numbers, and not bools.
    "numbers": lambda compared, a, b: compared.astype(np.result_type(a, b)),
}
SPARSEFUSE_FUNCTIONS = {"dense": sf.Tensor.dense, "numbers": lambda compared, a, b: compared}


class Functions:
    def __init__(self, module, others):
        self.module, self.others = module, others

    def __getattr__(self, name):
        return self.others.get(name) or getattr(self.module, name)


class Draft:
    """Lines of Python, each of which NumPy has run. Later lines use the results of earlier ones."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.inputs, self.values, self.lines = {}, {}, []
        self.extents = [1, 2, 3, 3, 4, 5] + [0] * (seed % 7 == 0)
        self.dtypes = self.random.choice([[np.float64], [np.float32], [np.float32, np.float64]])

    def choose(self, *options):
        return self.random.choice(options)

    def any_shape(self):
        return [self.choose(*self.extents) for _ in range(self.choose(0, 1, 1, 2, 2, 2, 3, 3, 4))]

    def new_input(self, shape):
        # Quarters keep the early sums exact, so that comparisons and ties agree.
        array = (self.numbers.integers(-8, 9, shape) / 4).astype(self.choose(*self.dtypes))
        array = given = np.asarray(array)
        if len(shape) == 2 and self.random.random() < 0.4:
            array = array * (self.numbers.random(shape) < 0.5)
            given = scipy.sparse.csr_array(array).asformat(self.choose("csr", "csr", "csc", "coo"))
        elif array.ndim > 0:
            given = self.choose(
                array,
                np.asfortranarray(array),
                array[::-1].copy()[::-1],
                np.repeat(array, 2, axis=-1)[..., ::2],
            )
        return self.named(array, given)

    def new_ids(self, extent):
        shape = self.choose([3], [1], [6], [2, 2], [0], [])
        ids = np.asarray(self.numbers.integers(-extent, extent, shape), self.choose("i4", "i8"))
        return self.named(ids, ids)

    def named(self, array, given):
        name = f"x{len(self.inputs)}"
        self.inputs[name], self.values[name] = given, array
        return name

    def partner(self, shape):
        """Something that broadcasts with that shape."""
        if self.random.random() < 0.25:
            return self.choose("2", "0.5", "-1.25", "np.float32(1.5)", "np.float64(0.75)")
        own = [self.choose(n, n, 1) if n != 1 else self.choose(1, 3) for n in shape]
        return self.new_input(self.choose(own, own, own[1:], own[-1:], [2, *own][-4:]))

    def axis(self, rank):
        return self.random.randrange(-rank, rank) if rank else 0

    def axes(self, rank):
        several = tuple(self.random.sample(range(rank), self.random.randint(0, rank)))
        return self.choose(None, self.axis(rank), self.axis(rank), several) if rank else None

    def arithmetic(self, a, shape):
        x, y = self.random.sample([a, self.partner(shape)], 2)
        return self.choose(
            f"{x} + {y}",
            f"{x} - {y}",
            f"{x} * {y}",
            f"{a} / (abs({self.partner(shape)}) + 1)",
            f"(abs({a}) + 1) ** {self.choose(2, 0.5, 3, -1, self.new_input(shape[-1:]))}",
            f"F.maximum({x}, {y})",
            f"F.where({self.new_input(shape)}, {x}, {y})",
        )

    def comparison(self, a, shape):
        x, y = self.new_input(shape), self.partner(shape)
        return f"{a} * F.numbers({x} {self.choose('<', '<=', '>', '>=', '==', '!=')} {y}, {x}, {y})"

    def function(self, a, shape):
        dtype = self.choose("np.float32", "float")
        return self.choose(
            f"-{a}",
            f"abs({a})",
            f"{a} ** 2",
            f"{a}.astype({dtype})",
            f"np.{self.choose('tanh', 'cos', 'arctan')}({a})",
            f"F.{self.choose('relu', 'sigmoid', 'sin', 'tril', 'triu')}({a})",
            f"F.clip({a}, -1, 0.5)",
        )

    def product(self, a, shape):
        lead = [self.choose(n, 1) for n in shape[:-2]] or self.choose([], [], [2], [3, 2])
        free = self.choose(*self.extents)
        if self.random.random() < 0.5:
            inner = shape[-1] if shape else 1
            return (
                f"{a} @ {self.new_input(self.choose([inner], [inner, free], [*lead, inner, free]))}"
            )
        inner = shape[-2:][0] if shape else 1
        return f"{self.new_input(self.choose([inner], [free, inner], [*lead, free, inner]))} @ {a}"

    def reduction(self, a, shape):
        how = f"{self.axes(len(shape))}, keepdims={self.choose(True, False)}"
        return self.choose(
            f"{a}.{self.choose('sum', 'mean')}({how})",
            f"np.sum({a}, {how})",
            f"F.norm({a}, {how})",
            f"F.dense({a}).{self.choose('max', 'min')}({how})",
            f"F.logsumexp(F.dense({a}), {how})",
            f"F.{self.choose('', 'log_')}softmax(F.dense({a}), axis={self.axis(len(shape))})",
        )

    def reshaping(self, a, shape):
        rank = len(shape)
        extents = self.random.sample([*shape, 1], rank + 1)
        merged = [int(np.prod(extents[:2])), *extents[2:]]
        return self.choose(
            f"{a}.T",
            f"{a}.mT",
            f"{a}.transpose({self.random.sample(range(rank), rank)})",
            f"{a}.swapaxes({self.axis(rank)}, {self.axis(rank)})",
            f"F.dense({a}).reshape({self.choose(extents, merged, [-1, *merged[1:]])})",
            f"{a}.flatten()",
            f"{a}.squeeze()",
        )

    def joining(self, a, shape):
        axis = self.axis(len(shape))
        longer = [n + (place == axis % len(shape)) for place, n in enumerate(shape)]
        return self.choose(
            f"F.concatenate([{a}, {self.new_input(longer)}, {a}], {axis})",
            f"F.{self.choose('hstack', 'vstack')}([{self.new_input(shape)}, {a}])",
            f"F.stack([{a}, {self.new_input(shape)}], {self.axis(len(shape) + 1)})",
        )

    def subscript(self, a, shape):
        def end(extent):
            return self.choose("", self.random.randint(-extent - 1, extent + 1))

        parts = [
            self.choose(
                ":",
                f"{end(n)}:{end(n)}",
                f"{end(n)}:{end(n)}:{self.choose(2, 3, -1, -2)}",
                str(self.random.randint(-n, n)),
            )
            for n in shape
        ]
        if shape and (extent := shape[axis := self.axis(len(shape))]) and self.choose(0, 1):
            parts[axis] = self.new_ids(extent)
        if parts and self.choose(0, 0, 1):
            parts[self.axis(len(parts))] = "..."
        if self.choose(0, 0, 1):
            parts.insert(self.random.randint(0, len(parts)), "None")
        return (
            f"{self.choose(a, f'F.dense({a})')}[{', '.join(parts[: self.choose(1, 9, 9)]) or '()'}]"
        )

    def grow(self):
        """Returns a line that NumPy refuses, if it draws one."""
        a = f"y{len(self.lines) - 1}" if self.lines else self.new_input(self.any_shape())
        draw = self.choose(
            *(self.arithmetic, self.comparison, self.function, self.product, self.reduction),
            *(self.reshaping, self.joining, self.subscript, self.subscript),
        )
        text = draw(a, list(np.shape(self.values[a])))
        if is_left_out(text, self.values[a]):
            return None
        names = {"np": np, "F": Functions(np, NUMPY_FUNCTIONS), **self.values}
        try:
            value = np.asarray(eval(text, names))
        except (ValueError, IndexError):
            return text
        if value.ndim <= 4 and np.all(np.abs(value) < 1e6):
            self.values[f"y{len(self.lines)}"] = value
            self.lines.append(text)
        return None

    def function_of(self, lines):
        body = "".join(f"    y{n} = {line}\n" for n, line in enumerate(lines))
        names = {"np": np, "F": Functions(sf, SPARSEFUSE_FUNCTIONS)}
        source = f"def drawn({', '.join(self.inputs)}):\n{body}    return y{len(lines) - 1}"
        exec(source, names)
        return names["drawn"], source


def is_left_out(text, operand):
    """What NumPy or SciPy allows, or refuses, only by an accident of its own."""
    needs_a_matrix = "tril" in text or "triu" in text
    needs_elements = "softmax" in text or "logsumexp" in text
    return (needs_a_matrix and operand.ndim < 2) or (
        needs_elements and not all(operand.shape or [0])
    )


def as_dense(result):
    if isinstance(result, list):
        return np.array([as_dense(member) for member in result])
    return result.toarray() if scipy.sparse.issparse(result) else np.asarray(result)


def lazy_inputs(draft):
    return [
        sf.Indices(given) if given.dtype.kind == "i" else sf.tensor(given)
        for given in draft.inputs.values()
    ]


def check(seed, lowering):
    draft = Draft(seed)
    for _ in range(draft.random.randint(1, 5)):
        if refused := draft.grow():
            function, source = draft.function_of([*draft.lines, refused])
            with pytest.raises(sf.Error):
                function(*lazy_inputs(draft))
                pytest.fail(f"NumPy refuses the last line of\n{source}")
    if not draft.lines:
        return False

    function, source = draft.function_of(draft.lines)
    expected = draft.values[f"y{len(draft.lines) - 1}"]
    shapes = {name: (type(x).__name__, x.shape) for name, x in draft.inputs.items()}
    story = f"seed {seed}:\n{source}\n{shapes}"
    try:
        lazy = function(*lazy_inputs(draft))
    except sf.ShapeError as error:
        assert "use .dense()" in str(error), f"{story}\n{error}"
        return False
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype), story

    jitted = sf.jit(function, lowering=lowering)
    found = [as_dense(jitted(*draft.inputs.values())) for _ in range(2)]
    largest = max(np.abs(value).max(initial=1) for value in draft.values.values())
    has_float32 = any(value.dtype == np.float32 for value in draft.values.values())
    tolerance = (2e-5 if has_float32 else 1e-13) * largest
    for result in (*found, lazy.numpy()):
        if expected.size:
            assert result.shape == expected.shape, story
            np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance, err_msg=story)
    return True


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("part", range(10))
def test_random_expressions(part):
    compared = [check(seed, "library") for seed in range(part, SEEDS, 10)]
    assert np.mean(compared) > 0.8


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_expressions_in_generated_kernels():
    compared = [check(seed, "jit") for seed in range(SEEDS, SEEDS + SEEDS // 100)]
    assert np.mean(compared) > 0.6
