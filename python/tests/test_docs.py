"""The manual's Python runs. Each block of a page sees the ones before it."""

import re
from pathlib import Path

import pytest
import scipy.io
from operands import sparse

ROOT = Path(__file__).parents[2]


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_snippets_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scipy.io.mmwrite("graph.mtx", sparse(500, 500, density=0.02))
    names = {"__name__": "snippets"}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if "import torch" in block:
            pytest.importorskip("torch")
        exec(compile(block, page, "exec"), names)
    assert "masked-product-to-sddmm" in capsys.readouterr().out
