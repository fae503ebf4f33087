"""Functions of each element. Their operands broadcast as in NumPy."""

from . import _errors
from ._state import Rng
from ._tensor import Operand, Tensor, operand, write

# These are 0 at 0, so the result is sparse if the operand is.


def abs(a: Operand) -> Tensor:
    """The absolute value."""
    return write("abs", operand(a))


def sign(a: Operand) -> Tensor:
    """-1, 0 or 1. NaN passes through."""
    return write("sign", operand(a))


def floor(a: Operand) -> Tensor:
    """The largest whole number that is not above each element."""
    return write("floor", operand(a))


def square(a: Operand) -> Tensor:
    """Each element times itself."""
    return write("square", operand(a))


def sqrt(a: Operand) -> Tensor:
    """The square root."""
    return write("sqrt", operand(a))


def log1p(a: Operand) -> Tensor:
    """log(1 + a), accurate near 0."""
    return write("log1p", operand(a))


def expm1(a: Operand) -> Tensor:
    """exp(a) - 1, accurate near 0."""
    return write("expm1", operand(a))


def erf(a: Operand) -> Tensor:
    """The error function."""
    return write("erf", operand(a))


def sin(a: Operand) -> Tensor:
    """The sine."""
    return write("sin", operand(a))


def tan(a: Operand) -> Tensor:
    """The tangent."""
    return write("tan", operand(a))


def asin(a: Operand) -> Tensor:
    """The inverse sine."""
    return write("asin", operand(a))


def atan(a: Operand) -> Tensor:
    """The inverse tangent."""
    return write("atan", operand(a))


def tanh(a: Operand) -> Tensor:
    """The hyperbolic tangent."""
    return write("tanh", operand(a))


def relu(a: Operand) -> Tensor:
    """0 where `a` is negative, else `a`."""
    return write("relu", operand(a))


def elu(a: Operand) -> Tensor:
    """`a` where it is positive, else exp(a) - 1."""
    return write("elu", operand(a))


def gelu(a: Operand) -> Tensor:
    """The exact Gaussian error linear unit."""
    return write("gelu", operand(a))


def silu(a: Operand) -> Tensor:
    """`a` times its sigmoid."""
    return write("silu", operand(a))


def leaky_relu(a: Operand, slope: Operand = 0.01) -> Tensor:
    """`a * slope` where `a` is negative, else `a`."""
    return write("leaky_relu", operand(a), operand(slope))


def dropout(a: Operand, p: float, rng: Rng) -> Tensor:
    """Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p).

    Each run draws a new mask from `rng`, which its backward pass shares.
    """
    return write("dropout", operand(a), p, rng)


def hadamard(a: Operand, b: Operand) -> Tensor:
    """`a * b`: sparse, on the intersection, if either operand is."""
    return write("multiply", operand(a), operand(b))


# These give a dense result. Under a mask, only its entries are computed.


def exp(a: Operand) -> Tensor:
    """The exponential."""
    return write("exp", operand(a))


def log(a: Operand) -> Tensor:
    """The natural logarithm."""
    return write("log", operand(a))


def rsqrt(a: Operand) -> Tensor:
    """1 / sqrt(a)."""
    return write("rsqrt", operand(a))


def sigmoid(a: Operand) -> Tensor:
    """1 / (1 + exp(-a))."""
    return write("sigmoid", operand(a))


def log_sigmoid(a: Operand) -> Tensor:
    """The logarithm of the sigmoid, with no overflow."""
    return write("log_sigmoid", operand(a))


def softplus(a: Operand) -> Tensor:
    """log(1 + exp(a)), with no overflow."""
    return write("softplus", operand(a))


def cos(a: Operand) -> Tensor:
    """The cosine."""
    return write("cos", operand(a))


def acos(a: Operand) -> Tensor:
    """The inverse cosine."""
    return write("acos", operand(a))


def maximum(a: Operand, b: Operand) -> Tensor:
    """The larger of each pair, or NaN if either is."""
    return write("maximum", operand(a), operand(b))


def minimum(a: Operand, b: Operand) -> Tensor:
    """The smaller of each pair, or NaN if either is."""
    return write("minimum", operand(a), operand(b))


def pow(a: Operand, b: Operand) -> Tensor:
    """`a ** b`."""
    return write("pow", operand(a), operand(b))


def atan2(y: Operand, x: Operand) -> Tensor:
    """The angle of each point (x, y)."""
    return write("atan2", operand(y), operand(x))


def equal(a: Operand, b: Operand) -> Tensor:
    """1 where `a == b`, else 0."""
    return write("equal", operand(a), operand(b))


def where(condition: Operand, a: Operand, b: Operand) -> Tensor:
    """`a` where `condition` is not 0, else `b`."""
    return write("where", operand(condition), operand(a), operand(b))


def clamp(a: Operand, low: Operand = None, high: Operand = None) -> Tensor:
    """Each element, kept between `low` and `high`, of which one may be None."""
    if low is None and high is None:
        raise _errors.TypeError("clamp: needs a low or a high bound")
    if low is None or high is None:
        return minimum(a, high) if low is None else maximum(a, low)
    return write("clamp", operand(a), operand(low), operand(high))


clip = clamp
