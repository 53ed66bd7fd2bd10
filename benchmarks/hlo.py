"""Reading a program that XLA has optimised for a GPU, from its text. Nothing here imports JAX."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(.*)")
_ARRAY = re.compile(r"\b([a-z]+)(\d*)\[([\d,]*)\]")
_PRODUCT = re.compile(r'"kind":"\w*gemm|"__cublas')
_SLOW_WINDOW = re.compile(r"dilate|size=([5-9]|\d\d+)x")
_KERNELS = "fusion", "custom-call", "copy", "fft", "sort", "scatter"
_MOVES = {"parameter", "bitcast", "copy", "transpose", "tuple"}


class Instruction(NamedTuple):
    shape: str
    operation: str
    operands: tuple[str, ...]
    """Their shapes."""
    attributes: str

    @property
    def size(self) -> int:
        """The bytes of its result."""
        return sum(
            math.prod(map(int, filter(None, sides.split(",")))) * int(bits or 8) // 8
            for _, bits, sides in _ARRAY.findall(self.shape)
        )

    def attribute(self, name: str) -> str:
        found = re.search(rf'\b{name}=(?:"(.*?)"|{{(.*?)}}|%?([^\s,}}]+))', self.attributes)
        return "".join(found.groups("")) if found else ""


class Loop(NamedTuple):
    depth: int
    place: str
    """The file and the function that it comes from."""
    turns: int | None
    """If the compiler does not know them, the host reads the condition before each turn."""
    kernels: int
    """In one turn, without those of inner loops."""
    copied: int
    """The bytes that those kernels only copy or transpose."""


class Program:
    """The computations of a program by name, each a list of instructions."""

    def __init__(self, text: str) -> None:
        self._text, self.computations, shapes = text, dict[str, list[Instruction]](), {}
        for line in text.splitlines():
            if head := re.match(r"(ENTRY )?%(\S+) ", line):
                body = self.computations["entry" if head[1] else head[2]] = []
            elif match := _INSTRUCTION.match(line):
                name, shapes[match[1]], operation, operands, attributes = match.groups()
                given = tuple(shapes[each] for each in re.findall(r"%([^\s,]+)", operands))
                body.append(Instruction(shapes[name], operation, given, attributes))

    def kernels(self, computation: str = "entry", inner: bool = True) -> Iterator[Instruction]:
        """What is launched on the GPU; with `inner`, also in the loops."""
        for each in self.computations[computation]:
            if each.operation in _KERNELS:
                yield each
            elif inner or each.operation != "while":
                for called in _called(each):
                    yield from self.kernels(called, inner)

    def convolutions(self) -> set[tuple]:
        """The different calls of cuDNN. A card tries every algorithm for each of them."""
        names = "custom_call_target", "window", "backend_config"
        return {
            (each.shape, each.operands, *map(each.attribute, names))
            for each in self.kernels()
            if each.attribute("custom_call_target").startswith("__cudnn$conv")
        }

    def products(self) -> set[tuple]:
        """The different products of Triton and cuBLAS. A card times many tilings for each."""
        return {
            (each.shape, each.operands, *(step[:3] for step in self._fused(each)))
            for each in self.kernels()
            if _PRODUCT.search(each.attributes)
        }

    def scatters(self) -> list[Instruction]:
        steps = (step for each in self.kernels() for step in self._fused(each))
        return [step for step in steps if step.operation == "scatter"]

    def slow_convolutions(self) -> list[Instruction]:
        """Those whose window is dilated, or over 4×4: kernel gradients that XLA did not know."""
        return [each for each in self.kernels() if _SLOW_WINDOW.search(each.attribute("window"))]

    def loops(self, computation: str = "entry", depth: int = 0) -> Iterator[Loop]:
        """Every loop, with the inner ones after it."""
        for each in self.computations[computation]:
            is_loop = each.operation == "while"
            if is_loop:
                own = list(self.kernels(each.attribute("body"), inner=False))
                turns = re.search(r'known_trip_count":{"n":"(\d+)"', each.attributes)
                copied = sum(kernel.size for kernel in own if self._only_moves(kernel))
                yield Loop(depth, self.place(each), turns and int(turns[1]), len(own), copied)
            for called in _called(each):
                yield from self.loops(called, depth + is_loop)

    def place(self, instruction: Instruction) -> str:
        """The line of Python that made an instruction, or else the name that XLA gave it."""

        def row(table: str, number: str) -> str:
            return re.search(rf"(?ms)^{table}$.*?^{number} ([^\n]*)", self._text)[1]

        if not (frame := instruction.attribute("stack_frame_id")):
            return instruction.attribute("op_name").rpartition("/")[2]
        location = row("FileLocations", re.search(r"=(\d+)", row("StackFrames", frame))[1])
        file, function = re.findall(r"_id=(\d+)", location)
        module = row("FileNames", file).strip('"').rpartition("/")[2]
        name = row("FunctionNames", function).strip('"').replace("<locals>.", "")
        return f"{module}: {name}"

    def _fused(self, kernel: Instruction) -> list[Instruction]:
        return self.computations.get(kernel.attribute("calls"), [kernel])

    def _only_moves(self, kernel: Instruction) -> bool:
        return all(step.operation in _MOVES for step in self._fused(kernel))


def _called(instruction: Instruction) -> list[str]:
    """The computations that a loop, a branch or a call runs."""
    names = {"while": "body", "conditional": "branch_computations", "call": "to_apply"}
    if instruction.operation not in names:
        return []
    return re.findall(r"[^\s,%]+", instruction.attribute(names[instruction.operation]))
