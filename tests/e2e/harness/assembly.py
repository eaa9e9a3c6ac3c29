"""Reads what `--dump-code asm` writes."""

import re


def vectors_on_stack(loops, assembly):
    """The loops' instructions that move a vector to or from the stack."""
    # Without a frame, x29 is a register like any other.
    bases = "sp|x29" if re.search(r"\sx29, sp\b", assembly) else "sp"
    on_stack = re.compile(rf"%[xyz]mm.*\(%rsp|\(%rsp.*%[xyz]mm|\sq\d+, \[({bases})")
    return [line for loop in loops for line in loop if on_stack.search(line)]


def innermost_loops(assembly):
    """The instructions of each basic block that ends by jumping to its own start."""
    for label, block in re.findall(r"^(\.LBB\w+):(.*?)(?=^\.L|\Z)", assembly, re.MULTILINE | re.DOTALL):
        if jump := re.search(rf"\s{re.escape(label)}$", block, re.MULTILINE):
            yield re.findall(r"^\t[a-z{].*", block[: jump.start()], re.MULTILINE)
