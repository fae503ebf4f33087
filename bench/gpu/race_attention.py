"""Times PyTorch's attention and FlexAttention on the inputs that race_attention left in a folder.

usage: race_attention.py FOLDER
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from race_pytorch import load, median_milliseconds
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention

# As in race_attention.cpp.
HEADS, TOKENS, WIDTH = 16, 4096, 64
WINDOW, BLOCK_SIDE, BLOCKS_IN_ROW = 128, 128, 6
MASKS = ("dense", "causal", "window", "blocks")
# Both sides round their weights and their results: four roundings, of half a unit each.
MOST_RELATIVE_DIFFERENCE = {"float16": 2**-9, "bfloat16": 2**-6, "float32": 1e-4}

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def rule_of(mask: str) -> Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]:
    """Masks differ only in tensors, so FlexAttention need not be compiled again for each."""
    blocks = TOKENS // BLOCK_SIDE
    numbers = {
        "dense": (TOKENS, TOKENS, blocks),
        "causal": (TOKENS, 0, blocks),
        "window": (WINDOW, WINDOW, blocks),
        "blocks": (TOKENS, TOKENS, BLOCKS_IN_ROW),
    }[mask]
    below, above, kept = (torch.tensor(n, device="cuda", dtype=torch.int32) for n in numbers)

    def allows(_batch: Tensor, _head: Tensor, i: Tensor, j: Tensor) -> Tensor:
        in_block = 5 * (j // BLOCK_SIDE + blocks - i // BLOCK_SIDE) % blocks < kept
        return (i - j <= below) & (j - i <= above) & in_block

    return allows


def built_in(mask: str) -> Attention:
    if mask in ("dense", "causal"):
        return partial(scaled_dot_product_attention, is_causal=mask == "causal")
    j = torch.arange(TOKENS, device="cuda")
    allowed = rule_of(mask)(j, j, j[:, None], j)
    return partial(scaled_dot_product_attention, attn_mask=allowed)


def flexible(compiled: Callable[..., Tensor], mask: str) -> Attention:
    blocks = create_block_mask(rule_of(mask), None, None, TOKENS, TOKENS, "cuda")
    return partial(compiled, block_mask=blocks)


def race(rival: str, attention_for: Callable[[str], Attention], folder: Path) -> bool:
    """Returns whether every result agrees with SparseFuse."""
    print(f"\n{rival}", flush=True)
    inputs = [load(folder / name).view(1, HEADS, TOKENS, WIDTH) for name in "QKV"]
    agree = True
    for dtype, most_difference in MOST_RELATIVE_DIFFERENCE.items():
        operands = [each.to(getattr(torch, dtype)) for each in inputs]
        for mask in MASKS:
            name, run = f"{mask}.{dtype}", partial(attention_for(mask), *operands)
            ours, theirs = load(folder / f"{name}.result"), run().flatten().float()
            difference = ((ours - theirs).abs().max() / theirs.abs().max()).item()
            same = bool(difference < most_difference)
            agree = agree and same
            our_time = load(folder / f"{name}.milliseconds", torch.float64).item()
            time = median_milliseconds(run)
            verdict = "" if same else f"; results DIFFER ({difference:.1e})"
            print(f"  {name:16} {time:8.3f} ms; SparseFuse is {time / our_time:.2f} x{verdict}")
    return agree


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    folder = Path(sys.argv[1])
    print(f"{torch.cuda.get_device_name()}: PyTorch {torch.__version__}")
    # FlexAttention goes last, since compiling it may use up the time, and needs Triton.
    torch._dynamo.config.cache_size_limit = len(MASKS) * len(MOST_RELATIVE_DIFFERENCE)
    compiled = torch.compile(flex_attention, dynamic=False)
    agreements = [
        race("scaled_dot_product_attention", built_in, folder),
        race("FlexAttention", partial(flexible, compiled), folder),
    ]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
