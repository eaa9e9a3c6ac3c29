"""Random valid graphs, each decided by its seed. See test_random_graphs.py."""

from .draft import Draft
from .steps import STEPS

__all__ = ["random_graph"]


def first_shape(draft):
    batch = draft.maybe_free("batch", draft.pick([1, 1, 2, 3]))
    kind = draft.pick(["image", "image", "tokens", "other"])
    if kind == "image":
        axes = draft.pick([["width"], *[["height", "width"]] * 6, ["depth", "height", "width"]])
        largest = 9 if len(axes) == 3 else 23
        return (batch, draft.size(), *(draft.maybe_free(axis, draft.number(1, largest)) for axis in axes))
    if kind == "tokens":
        return (batch, draft.maybe_free("length", draft.size()), draft.size())
    rank = draft.number(1, 5)
    return tuple(draft.maybe_free(f"axis{axis}", draft.number(1, 200 // rank**2)) for axis in range(rank))


def random_graph(seed):
    """Mostly a chain, so that there is something to fuse, with branches back to earlier values."""
    draft = Draft(seed)
    draft.values.append(draft.input(first_shape(draft)))
    length = draft.number(3, 14)
    while len(draft.values) <= length:
        x = draft.values[-1] if draft.chance(0.75) and draft.values[-1].is_small else draft.pick(draft.values)
        if x.is_small or x is draft.values[0]:
            y = draft.pick(STEPS)(draft, x)
            draft.values += [y] if y else []
    return draft
