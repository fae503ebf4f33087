"""The operands that the C++ workers have, as arrays, from the program print_input."""

import subprocess
import sys
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass
class RawInputs:
    print_input: str
    parameters: dict[str, str]

    @classmethod
    def from_arguments(cls) -> tuple[str, Self]:
        """The operation, and its operands."""
        print_input, operation, *arguments = sys.argv[1:]
        return operation, cls(print_input, dict(argument.split("=", 1) for argument in arguments))

    def number(self, name: str) -> int:
        return int(self.parameters[name])

    def csr(self, kind: str) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
        """The offsets, the columns and the values."""
        words = np.frombuffer(self.read(kind, **self.parameters), np.int32)
        n = int(words[0])
        cols, values = np.split(words[n + 2 :], 2)
        return words[1 : n + 2], cols, values.view(np.float32)

    def read(self, kind: str, **parameters: object) -> bytes:
        arguments = [f"{name}={value}" for name, value in parameters.items()]
        return subprocess.check_output([self.print_input, kind, *arguments])
