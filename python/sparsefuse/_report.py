"""What a plan will do, for people, for programs and for notebooks."""

import html
import json
import shutil
import subprocess
from types import SimpleNamespace
from typing import Any

from . import _core


class Report:
    """The answer of `explain`. Print it, or leave it as the last value of a notebook's cell."""

    def __init__(self, report: _core.Report) -> None:
        self._report = report

    def text(self) -> str:
        """The expression, the rewrites and the steps, as `print` shows them."""
        return self._report.text()

    def dot(self) -> str:
        """The graph before and after rewriting, for Graphviz."""
        return self._report.dot()

    def json(self) -> str:
        """The whole report as JSON."""
        return self._report.json()

    @property
    def steps(self) -> list[SimpleNamespace]:
        """Each kernel or library call, with its `name`, `generated`, `flops`, `bytes` and more."""
        return [SimpleNamespace(**step) for step in self._parsed()["steps"]]

    @property
    def rewrites(self) -> list[str]:
        """The names of the rules that fired."""
        return [rule["name"] for rule in self._parsed()["rewrites"]]

    @property
    def peak_bytes(self) -> int:
        """Of temporaries and workspace, without inputs and results."""
        return int(self._parsed()["peak_bytes"])

    def _parsed(self) -> Any:
        return json.loads(self.json())

    __str__ = __repr__ = text

    def _repr_svg_(self) -> str | None:
        """The drawing, if Graphviz is installed."""
        if (program := shutil.which("dot")) is None:
            return None
        drawn = subprocess.run(
            [program, "-Tsvg"], input=self.dot(), capture_output=True, encoding="utf-8", check=False
        )
        return drawn.stdout[drawn.stdout.find("<svg") :] if drawn.returncode == 0 else None

    def _repr_html_(self) -> str:
        drawing = self._repr_svg_() or "<p>Install Graphviz to see this plan drawn.</p>"
        return f"{drawing}<pre>{html.escape(self.text())}</pre>"
