"""The one declaration of the C ABI in ctypes, against ingot.h."""

import ctypes
from pathlib import Path

from harness import ROOT, execute
from ingot import _abi


def test_every_field_lies_where_the_header_has_it():
    lines = ["#include <ingot/ingot.h>"]
    for name, struct in vars(_abi).items():
        if name.startswith("Ingot") and issubclass(struct, ctypes.Structure):
            for field, *_ in struct._fields_:
                place = getattr(struct, field)
                lines.append(f'_Static_assert(offsetof({name}, {field}) == {place.offset}, "offset");')
                lines.append(f'_Static_assert(sizeof((({name}*)0)->{field}) == {place.size}, "size");')
    assert len(lines) > 1
    Path("fields.c").write_text("\n".join(lines))
    execute("cc", "-fsyntax-only", f"-I{ROOT}/runtime/include", "fields.c")
