"""Operations that only copy elements: which ones a result may be, and which values choose among them.

Both the ranges and the dynamism of these operations follow from this table.
"""

from __future__ import annotations

from .elements import (
    bounded_sizes,
    element_at,
    is_dynamic,
    operand_shape,
    part,
    position,
    row,
    single,
    static_sizes,
    whole,
)
from .table import registrar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from .elements import Asking, Terms
    from .solver import Site

    # The candidates, of which `None` is any value at all, and the values that choose among them.
    Origin: TypeAlias = tuple[Terms, Terms]
    Finder: TypeAlias = Callable[[Site], Asking[Origin]]

ORIGINS: dict[str, Finder] = {}
_origin = registrar(ORIGINS)


def _fixed(*opcodes: str) -> Callable[[Callable[[Site], Terms]], Finder]:
    """For an operation whose choice of elements depends on no value."""

    def add(candidates: Callable[[Site], Terms]) -> Finder:
        def finder(site: Site) -> Asking[Origin]:
            yield from ()
            return candidates(site), []

        return _origin(*opcodes)(finder)

    return add


def _exposed(site: Site, index: int = 0) -> Terms:
    """An operand that is indexed by its bounds: beyond a dynamic size, it may hold anything."""
    return whole(site, index) + [None] * is_dynamic(operand_shape(site, index))


def _start(term: int | None, room: int, choosers: Terms) -> Asking[tuple[int, int]]:
    """The least and the most that a start index is once it is clamped."""
    if room <= 0 or term is None:
        return 0, max(room, 0)
    choosers.append(term)
    found = yield term
    return int(min(max(found.lower, 0), room)), int(min(max(found.upper, 0), room))


@_fixed("tuple")
def _tuple(site: Site) -> Terms:
    return [site.operand(site.path[0], site.element, site.path[1:])]


@_fixed("get-tuple-element")
def _get_tuple_element(site: Site) -> Terms:
    return [site.operand(0, site.element, (site.instruction.attributes["index"], *site.path))]


@_fixed("copy", "opt-barrier", "add-dependency", "domain")
def _copy(site: Site) -> Terms:
    return [site.operand(0, site.element, site.path)]


@_fixed("copy-start")
def _copy_start(site: Site) -> Terms:
    return [site.operand(0, site.element, site.path[1:]) if site.path[0] < 2 else None]


@_fixed("copy-done")
def _copy_done(site: Site) -> Terms:
    return [site.operand(0, site.element, (0, *site.path))]


@_fixed("broadcast", "reshape", "dynamic-reshape", "transpose", "reverse")
def _rearrangement(site: Site) -> Terms:
    return whole(site, 0)


@_fixed("bitcast")
def _bitcast(site: Site) -> Terms:
    shapes = operand_shape(site, 0), site.instruction.shape
    # Tiles are padded, and another shape can reveal the padding.
    is_tiled = any(shape.layout is not None and shape.layout.tiles for shape in shapes)
    return _exposed(site) + [None] * (is_tiled or shapes[0].element_type != site.ty)


@_fixed("concatenate")
def _concatenate(site: Site) -> Terms:
    return [term for index in range(len(site.instruction.operands)) for term in whole(site, index)]


@_fixed("slice")
def _slice(site: Site) -> Terms:
    if is_dynamic(operand_shape(site, 0)):
        return _exposed(site)
    return part(site, 0, [range(*span) for span in site.instruction.attributes.get("slice", ())])


@_fixed("set-dimension-size")
def _set_dimension_size(site: Site) -> Terms:
    (dimension,) = site.instruction.attributes["dimensions"]
    may_grow = operand_shape(site, 0).dynamic_dimensions[dimension]
    return [site.operand(0, site.element), *[None] * may_grow]


@_fixed("pad")
def _pad(site: Site) -> Terms:
    at, sizes = position(site), static_sizes(operand_shape(site, 0))
    padding = site.instruction.attributes.get("padding", ())
    if at is None or sizes is None:
        adds = any(amount > 0 for amounts in padding for amount in amounts)
        return whole(site, 0) + (whole(site, 1) if adds else [])
    steps = [divmod(i - low, interior + 1) for i, (low, _, interior) in zip(at, padding, strict=True)]
    if all(0 <= i < size and not between for (i, between), size in zip(steps, sizes, strict=True)):
        return part(site, 0, [single(i) for i, _ in steps])
    return whole(site, 1)


@_origin("dynamic-slice")
def _dynamic_slice(site: Site) -> Asking[Origin]:
    sizes, window = static_sizes(operand_shape(site, 0)), static_sizes(site.instruction.shape)
    count = len(site.instruction.operands)
    if sizes is None or window is None or count != len(sizes) + 1:
        return _exposed(site), [term for index in range(1, count) for term in whole(site, index)]
    at, spans = position(site), []
    choosers: Terms = []
    for d, (size, width) in enumerate(zip(sizes, window, strict=True)):
        least, most = yield from _start(site.operand(1 + d, 0), size - width, choosers)
        spans.append(range(least, most + width) if at is None else range(least + at[d], most + at[d] + 1))
    return part(site, 0, spans), choosers


@_origin("dynamic-update-slice")
def _dynamic_update_slice(site: Site) -> Asking[Origin]:
    at, count = position(site), len(site.instruction.operands)
    sizes, window = static_sizes(operand_shape(site, 0)), static_sizes(operand_shape(site, 1))
    if at is None or sizes is None or window is None or count != len(sizes) + 2:
        starts = [term for index in range(2, count) for term in whole(site, index)]
        return whole(site, 0) + whole(site, 1), starts
    kept = part(site, 0, [single(i) for i in at])
    spans, is_covered = [], True
    choosers: Terms = []
    for d, (i, size, width) in enumerate(zip(at, sizes, window, strict=True)):
        least, most = yield from _start(site.operand(2 + d, 0), size - width, choosers)
        spans.append(range(max(i - most, 0), min(i - least + 1, width)))
        is_covered &= most <= i < least + width
    if not all(spans):
        return kept, []
    return part(site, 1, spans) + ([] if is_covered else kept), choosers


@_origin("gather")
def _gather(site: Site) -> Asking[Origin]:
    at, attributes = position(site), site.instruction.attributes
    sizes, index_sizes = static_sizes(operand_shape(site, 0)), bounded_sizes(operand_shape(site, 1))
    if at is None or sizes is None or index_sizes is None:
        return _exposed(site), whole(site, 1)
    offset_dims, vector_dim = attributes.get("offset_dims", ()), attributes["index_vector_dim"]
    batching = attributes.get("operand_batching_dims", ())
    dropped = (*attributes.get("collapsed_slice_dims", ()), *batching)
    offsets = iter([at[d] for d in offset_dims])
    spans = [single(0 if d in dropped else next(offsets)) for d in range(len(sizes))]
    index_at = [i for d, i in enumerate(at) if d not in offset_dims]
    index_at.insert(vector_dim, 0)
    for d, index_dim in zip(batching, attributes.get("start_indices_batching_dims", ()), strict=True):
        spans[d] = single(index_at[index_dim])
    choosers: Terms = []
    for component, d in enumerate(attributes.get("start_index_map", ())):
        index_at[vector_dim] = component
        index = site.operand(1, element_at(index_at[: len(index_sizes)], index_sizes))
        least, most = yield from _start(index, sizes[d] - attributes["slice_sizes"][d], choosers)
        spans[d] = range(spans[d].start + least, spans[d].stop + most)
    return part(site, 0, spans), choosers


@_origin("sort")
def _sort(site: Site) -> Asking[Origin]:
    yield from ()
    dimensions = site.instruction.attributes["dimensions"]
    rows = [row(site, index, dimensions) for index in range(len(site.instruction.operands))]
    return rows[site.path[0] if site.path else 0], [term for terms in rows for term in terms]
