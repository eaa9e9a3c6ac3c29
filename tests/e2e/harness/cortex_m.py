"""Links standalone models into one image with samples/cortex_m, and runs it on an emulated board."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.standalone.header import Header

from .narrow import as_written
from .standalone import dtype_of
from .tool import ROOT, execute, ingot_json

SAMPLE = ROOT / "samples" / "cortex_m"
FREE_ARENA_BYTES = 1 << 20


@dataclass(frozen=True)
class Core:
    target: str
    gcc_flags: str
    board: str


HARD = "llvm -mtriple=thumbv7em-none-eabihf"
M4 = Core(f"{HARD} -mcpu=cortex-m4", "-mcpu=cortex-m4 -mfloat-abi=hard", "mps2-an386")
M7 = Core(f"{HARD} -mcpu=cortex-m7", "-mcpu=cortex-m7 -mfloat-abi=hard", "mps2-an500")
M7_SINGLE = Core(f"{M7.target} -mattr=-fp64", f"{M7.gcc_flags} -mfpu=fpv5-sp-d16", M7.board)
M4_SOFT = Core("llvm -mtriple=thumbv7em-none-eabi", "-mcpu=cortex-m4 -mfloat-abi=soft", M4.board)
M4_SOFTFP = Core(
    "llvm -mtriple=arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=softfp",
    "-mcpu=cortex-m4 -mfloat-abi=softfp",
    M4.board,
)

# Under -icount, SysTick counts instructions. The stack is painted before a run, and searched after it.
PRELUDE = """
#include <stddef.h>
#include <stdint.h>
#include "board.h"
extern uint32_t stack_limit[];
static volatile uint32_t* const systick = (volatile uint32_t*)0xe000e010;
static int file;
static void put(const void* bytes, size_t count) {
  semihost(SYS_WRITE, (const uintptr_t[]){file, (uintptr_t)bytes, count});
}
#define MEASURE(call) { \\
  uint32_t* top; __asm__ volatile("mov %0, sp" : "=r"(top)); \\
  volatile uint32_t* word = stack_limit; \\
  while (word < top) *word++ = 0xdeadbeef; \\
  const uint32_t start = systick[2]; \\
  const uint32_t status = call, ticks = (start - systick[2]) & 0xffffff; \\
  for (word = stack_limit; *word == 0xdeadbeef;) ++word; \\
  put((const uint32_t[]){status, ticks, 4 * (top - word)}, 12); }
"""
BEGIN = """
systick[1] = 0xffffff;
systick[0] = 5; /* on, at the CPU's clock */
file = semihost(SYS_OPEN, (const uintptr_t[]){(uintptr_t)"results", 5 /* "wb" */, 7});
"""
INSTRUCTIONS_PER_TICK = 40  # one a nanosecond, at 25 MHz


@dataclass(frozen=True)
class Run:
    status: int
    instructions: int
    stack_bytes: int
    outputs: dict[str, np.ndarray]


def link(core, *arguments):
    """Gives main.elf. Any warning is an error."""
    flags = f"{core.gcc_flags} -Os -ffreestanding -nostdlib -Wall -Werror -Wl,--fatal-warnings -o main.elf"
    sources = [f"-I{SAMPLE}", "-I.", SAMPLE / "startup.c", *arguments]
    execute("arm-none-eabi-gcc", *flags.split(), *sources, "-lgcc", "-T", SAMPLE / "board.ld")


def boot(board):
    """Gives what main.elf prints."""
    machine = f"-M {board} -display none -nic none -icount shift=0 -kernel main.elf"
    console = "-chardev stdio,id=console -semihosting-config enable=on,userspace=on,chardev=console"
    return execute("qemu-system-arm", *machine.split(), *console.split(), input="").stdout


class Image:
    """Inputs lie in flash. Each run has the RAM to itself, and finds it full of NaN."""

    def __init__(self, core):
        self.core = core
        self.archives = []
        self.lines = [PRELUDE]
        self.memories = []
        self.functions = []
        self.outputs = []

    def compile(self, model, flags="", target=None):
        """Gives the header and the report."""
        prefix = f"net{len(self.archives)}"
        onnx.save(model, f"{prefix}.onnx")
        report = ingot_json(
            f"compile {prefix}.onnx -o {prefix} --emit static {flags} --target", target or self.core.target
        )
        self.archives.append(f"{prefix}.a")
        self.lines.append(f'#include "{prefix}.h"')
        return Header.read(f"{prefix}.h"), report

    def add_run(self, header, inputs, expected, before=""):
        """`expected` only gives the outputs their room."""
        own = f"run{len(self.functions)}"
        values = header.sizes(inputs) | {"seed": 0, "arena": "m->arena", "arena_bytes": "sizeof m->arena"}
        for tensor in header.inputs:
            name = f"{own}_{tensor.parameter}"
            Path(name).write_bytes(np.ascontiguousarray(inputs[tensor.name], dtype_of(tensor)).tobytes())
            self.lines.append(f'extern const char {name}[]; __asm__(".pushsection .rodata; .balign 8; '
                              f'{name}: .incbin \\"{name}\\"; .popsection");')  # fmt: skip
            values[tensor.parameter] = f"(const void*){name}"
        arena_bytes = (
            FREE_ARENA_BYTES
            if "arena_bytes" in header.functions["run"]
            else f"{header.prefix.upper()}_ARENA_BYTES"
        )
        fields = [f"_Alignas(64) char arena[{arena_bytes}];"]
        puts = []
        for i, tensor in enumerate(header.outputs):
            count = expected[tensor.name].size
            fields.append(f"_Alignas(8) char y{i}[{count * dtype_of(tensor).itemsize}];")
            fields.append(f"int64_t shape{i}[1 + {len(tensor.shape)}];")  # the rank, or -1, comes first
            puts.append(f"put(m->y{i}, sizeof m->y{i}); put(m->shape{i}, sizeof m->shape{i});")
            values |= {tensor.parameter: f"(void*)m->y{i}", f"{tensor.parameter}_shape": f"m->shape{i} + 1"}
            values |= {f"{tensor.parameter}_capacity": count, f"{tensor.parameter}_rank": f"m->shape{i}"}

        def call(name):
            return (
                f"{header.prefix}_{name}({', '.join(str(values[word]) for word in header.functions[name])})"
            )

        self.memories.append(f"struct {own} {{ {' '.join(fields)} }} {own};")
        self.functions.append(
            f"__attribute__((noinline)) static void {own}(struct {own}* m) {{"
            f"  for (size_t i = 0; i < sizeof *m / 4; ++i) ((volatile uint32_t*)m)[i] = 0xffffffff;"
            f"  {call('shapes') if 'shapes' in header.functions else ''}; {before};"
            f"  MEASURE({call('run')}) {' '.join(puts)} }}"
        )
        self.outputs.append([(tensor, expected[tensor.name].size) for tensor in header.outputs])

    def run(self, ram_bytes=4 << 20, stack_bytes=1 << 14, board=None):
        calls = (f"run{i}(&memory.run{i});" for i in range(len(self.functions)))
        main = ["int main(void) {", BEGIN, *calls, "return 0; }"]
        lines = [*self.lines, "static union {", *self.memories, "} memory;", *self.functions, *main]
        Path("main.c").write_text("\n".join(lines))
        sizes = f"-Wl,--defsym=ram_bytes={ram_bytes},--defsym=stack_bytes={stack_bytes}"
        link(self.core, sizes, "-Wno-stringop-overflow", "main.c", *self.archives)  # empty arrays confuse GCC
        boot(board or self.core.board)
        results = io.BytesIO(Path("results").read_bytes())
        return [read_run(results, outputs) for outputs in self.outputs]


def read_run(results, outputs):
    def read(dtype, count):
        return np.frombuffer(results.read(count * np.dtype(dtype).itemsize), dtype)

    status, ticks, stack_bytes = read(np.uint32, 3).tolist()
    arrays = {}
    for tensor, count in outputs:
        array = read(dtype_of(tensor), count)
        rank, *given = read(np.int64, 1 + len(tensor.shape))
        shape = [
            size if isinstance(size, int) else free for size, free in zip(tensor.shape, given, strict=True)
        ]
        if status == 0:
            arrays[tensor.name] = as_written(array.reshape(shape if rank < 0 else shape[len(shape) - rank :]))
    return Run(status, ticks * INSTRUCTIONS_PER_TICK, stack_bytes, arrays)
