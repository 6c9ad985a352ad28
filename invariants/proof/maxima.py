"""`max(f(x)) = f(max(x))`: a pool has one form, whether it stands before its quantiser or after."""

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Block, Mapped, Rows, Scaled, Tensor, roots_of, unscaled
from leeboard.invariants.proof.grouping import sorted_groups
from leeboard.invariants.proof.pointwise import Part, PointwiseBuilder, part_of, pieces

# The longest row that a maximum of maxima is spelt out to.
_MOST_MEMBERS = 256


def past_function(build: PointwiseBuilder, windows: Tensor, commute: bool) -> Tensor | None:
    """The maximum of each row, if its members are one monotone function of their roots.

    Unless `commute`, that function may only be a scale and a bias.
    """
    plans = []
    for block, where, local in pieces(windows.moved(windows.ids[:, 0])):
        members = windows.ids[where] - block.start
        if members.min() < 0 or members.max() >= block.size:
            return None
        if (block.channel[members] != block.channel[local, None]).any():
            return None
        heads, channel = sorted_groups(block.channel[local])
        part = part_of(block, local, heads, channel)
        direction = np.broadcast_to(part.rooted()[2].direction(), len(heads))
        if isinstance(part.base, Mapped):
            build.form.commuted = True
            if not commute or np.isnan(direction).any():
                return None
        plans.append((where, part, *roots_of(block, members), direction[channel]))
    ids, blocks = np.empty(len(windows.ids), np.int32), list[Block]()
    for where, part, root, members, sign in plans:
        made = _applied(build, part, _of_roots(build, part, root, members, sign))
        ids[where] = made.ids
        blocks += made.blocks
    return Tensor(ids, tuple(blocks), len(blocks) == 1)


def curved_members(build: PointwiseBuilder, maxima: Tensor) -> Tensor | None:
    """The members of each maximum, on a new last axis, if they are a curve that is not monotone.

    Such a curve cannot move past the maximum, so the quantiser that follows moves up to it.
    """
    block, base = maxima.blocks[0], unscaled(maxima.blocks[0])
    if len(maxima.blocks) > 1 or not isinstance(base, Rows) or not _is_of_curves(base):
        return None
    local = maxima.ids - block.start
    members = Tensor(base.sources[roots_of(block, local)[1]], base.reads)
    if not isinstance(block, Scaled):
        return members
    outer, channel = block.function, block.channel[local][..., None]
    if outer.scale.min() <= 0:
        return None
    scaled = build.affine(members, outer.scale[channel], outer.bias[channel])
    errors = outer.relative.max(), outer.slack.max()
    return build.blurred(scaled, *errors) if any(errors) else scaled


def _is_of_curves(block: Block) -> bool:
    if isinstance(block, Mapped):
        return not block.function.is_stepped and bool(np.isnan(block.function.direction()).any())
    if not isinstance(block, Rows) or block.sign is None or block.sign.min() < 0:
        return False
    return any(_is_of_curves(unscaled(each)) for each in block.reads)


def _of_roots(
    build: PointwiseBuilder, part: Part, root: Block, members: Array, sign: Array
) -> Tensor:
    """The greatest of each row of the root's elements; where `sign` is -1, the least."""
    limits = root.limits.take(root.channel[members[part.members, 0]])
    sources, reads = members + np.int32(root.start), [root]
    if isinstance(root, Rows) and root.sign is not None:
        alike = (root.sign[members] == sign[:, None]).all()
        if alike and members.shape[1] * root.sources.shape[1] <= _MOST_MEMBERS:
            sources, reads = root.sources[members].reshape(len(members), -1), list(root.reads)
    return build.add(Rows(part.channel, part.members, limits, sources, "maximum", (), sign), *reads)


def _applied(build: PointwiseBuilder, part: Part, roots: Tensor) -> Tensor:
    """The part's function, on other roots."""
    base, channels = part.base, (part.channel, part.members)
    if isinstance(base, Mapped):
        function, limits = (
            base.function.take(part.base_channel),
            base.limits.take(part.base_channel),
        )
        roots = build.add(Mapped(*channels, limits, roots.ids, function), *roots.blocks)
        roots.blocks[0].node = base.node
    return build.add(Scaled(*channels, part.limits, roots.ids, part.outer), *roots.blocks)
