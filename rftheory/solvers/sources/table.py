"""The fixed point for any spectrum, from a table of its sums.

The table cuts log r into panels, and holds a polynomial for each sum on each panel. r is the ridge
at which the sums were taken, in units of the spectrum's trace: κ itself, unless the spectrum was
sampled. A point therefore costs the same whatever the number of modes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from rftheory.core.comparison import zero_where
from rftheory.solvers import generated
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.arrays import as_first, as_second
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.numerics.gaps import smaller_gap
from rftheory.solvers.pairs.products import Pair, Shifted, Sums
from rftheory.solvers.sources.modes import Modes, pair_sums
from rftheory.solvers.sources.protocol import Cells, Hidden

PANELS, NODES = 200, 20
"""Panel i covers log r = 2i + 1 − PANELS ± 1. The sums' poles lie π off the real axis."""
# Newton starts at most 1 − e⁻² off, and each step squares that error.
_MOST_NEWTON_STEPS, _LAST_STEP = 9, 1e-9
# This marks a root that lies below the whole table, which means that κ is as good as zero.
_BELOW_TABLE = -1.0 - PANELS
# Where h is a smaller share of df than this, rounding swamps a second derivative in the ridge.
_PLATEAU = 1e-6


class Table(NamedTuple):
    """Each sum is (panel, power), in the distance from the panel's centre."""

    above: Array
    """The number of modes above each panel's centre."""
    remainder: Array
    """df − `above`. Where df is nearly a whole number, storing df itself would lose this part."""
    inverse_kappa: Array
    h: Array
    df2: Array
    B: Array
    u: Array
    has_finite_rank: Array
    """Whether κ reaches zero, with df at the rank, once p and N do."""
    least_bias: Array
    ridge_unit: Array
    """D times the trace: the table's own ridge is λ over this."""
    noise_unit: Array
    """Noise on each of C outputs adds C times its variance, so this is √C."""
    trace: Array
    shift: tuple[Array, Array, Array] | None = None
    """df2, B and h on test inputs that differ from the training ones."""


class State(NamedTuple):
    """The fixed point. Where κ is zero it is that of the lowest panel, which is as good."""

    log_r: Array
    x: Array
    """1/κ"""
    a: Array
    b: Array
    h: Array
    df2: Array
    B: Array
    u: Array


def _lookup(values: Array, panel: Array) -> Array:
    return values.at[panel].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _at(tables: Sequence[Array], panel: Array, offset: Array) -> list[Array]:
    """Each sum at this place, by Horner's rule. Written out in full, it is slow to compile."""

    def step(values: list[Array], rows: list[Array]) -> tuple[list[Array], None]:
        pairs = zip(values, rows, strict=True)
        return [value * offset + _lookup(row, panel) for value, row in pairs], None

    start, rows = [jnp.zeros_like(offset)] * len(tables), [table.T for table in tables]
    return lax.scan(step, start, rows, reverse=True, unroll=5)[0]


def fixed_point(table: Table, width: Exact, rows: Exact, ridge: Array) -> State:
    """The state for a member of these sizes. `ridge` is λ/D in units of the trace."""
    excess = width.less(rows)
    slips = (0.0 if size.slip is None else size.slip for size in (width, rows))
    return _solve(table, width.value, rows.value, ridge, excess, jnp.where(excess < 0, *slips))


@jax.custom_jvp
def _solve(
    table: Table, width: Array, samples: Array, ridge: Array, excess: Array, slip: Array
) -> State:
    """`excess` is p − N, and `slip` is what rounding took from the smaller of them.

    As for the paper's case, it solves df + gap = min(p, N). The left side is concave in 1/r, so
    Newton's method converges from the panel's upper edge without overshooting.
    """
    one, size = jnp.ones_like(width), Exact(jnp.where(excess < 0, width, samples), slip)
    (load,) = generated.root.load(width, samples, jnp.where(jnp.isinf(ridge), 0.0, ridge))

    def modes_to_spare(panel: Array) -> Array:
        return -size.less(_lookup(table.above, panel))

    def gap_of(inverse_kappa: Array) -> Array:
        # At the ridgeless peak the square root would give the gap a slope of NaN.
        return jnp.where(load > 0, smaller_gap(jnp.abs(excess), load * inverse_kappa), 0.0)

    lower_edges = _at(table[1:3], jnp.arange(PANELS), jnp.full(PANELS, -1.0))

    def is_below_root(panel: Array) -> Array:
        remainder, inverse_kappa = (_lookup(edges, panel) for edges in lower_edges)
        return modes_to_spare(panel) + remainder + gap_of(inverse_kappa) > 0

    def bisect(step: Array, panel: Array) -> Array:
        higher = jnp.minimum(panel + (128 >> step).astype(panel.dtype), PANELS - 1)
        return jnp.where(is_below_root(higher), higher, panel)

    panel = lax.fori_loop(0, 8, bisect, jnp.zeros(width.shape, jnp.int32))
    saturated, spare = ~is_below_root(jnp.zeros_like(panel)), modes_to_spare(panel)
    frozen = jnp.isinf(ridge) | (panel == PANELS - 1)
    saturated &= ~frozen

    def mismatch(offset: Array) -> Array:
        remainder, inverse_kappa = _at(table[1:3], panel, offset)
        return spare + remainder + gap_of(inverse_kappa)

    def newton_step(state: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        """A cell that has settled stays put, so that its value does not depend on the others."""
        count, offset, is_moving = state
        value, slope = jax.jvp(mismatch, (offset,), (one,))
        moved = jnp.clip(offset - jnp.log1p(jnp.maximum(value / slope, -0.9)), -1.0, 1.0)
        is_far = jnp.abs(moved - offset) > _LAST_STEP
        return count + 1, jnp.where(is_moving, moved, offset), is_moving & is_far

    _, offset, _ = lax.while_loop(
        lambda state: (state[0] < _MOST_NEWTON_STEPS) & state[2].any(),
        newton_step,
        (0, one, ~(saturated | frozen)),
    )
    offset = jnp.where(saturated | frozen, 0.0, offset)
    panel = jnp.where(frozen, PANELS - 1, panel)

    x, *sums = _at(table[2:7], panel, offset)
    gap = jnp.where(saturated, jnp.abs(spare), gap_of(x))
    gap = jnp.where(frozen, size.value, gap)
    # A sampled spectrum's u and df2 are estimates of positive numbers.
    h, df2, bias, u = (jnp.maximum(value, 0.0) for value in sums)
    return State(
        log_r=jnp.where(saturated, _BELOW_TABLE, (2 * panel + 1 - PANELS).astype(x.dtype) + offset),
        x=x,
        a=gap + jnp.maximum(excess, 0),
        b=gap + jnp.maximum(-excess, 0),
        h=jnp.where(frozen, 0.0, h),
        df2=jnp.where(frozen, 0.0, df2),
        B=bias,
        u=jnp.where(frozen, 0.0, u),
    )


def _panel(log_r: Array) -> Array:
    return jnp.clip((log_r + PANELS) // 2, 0, PANELS - 1)


def _at_log_r(tables: Sequence[Array], log_r: Array) -> list[Array]:
    panel = _panel(resting := lax.stop_gradient(log_r))
    offset = zero_where(resting == _BELOW_TABLE, log_r - (2 * panel + 1 - PANELS))
    return _at(tables, panel.astype(jnp.int32), offset)


def _slopes_in_log_r(tables: Sequence[Array], log_r: Array) -> list[Array]:
    return jax.jvp(lambda at: _at_log_r(tables, at), (log_r,), (jnp.ones_like(log_r),))[1]


def _solve_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[State, State]:
    """The rule calls `_solve` again, so it also gives the higher derivatives."""
    table, width, samples, *_ = primals
    state = _solve(*primals)
    log_r, x, a, b, h, df2, _, u = state
    known = (width, samples, x, df2, h, a, b)
    by_ridge = jnp.stack(generated.root.root_by_ridge(*known))
    rates = (
        jnp.stack(generated.root.root_by_p(*known)),
        jnp.stack(generated.root.root_by_N(*known)),
        roots.without_slope_where((h < _PLATEAU * df2)[None], by_ridge),
    )
    log_x_change, a_change, b_change = sum(
        rate * tangent[None]
        for rate, tangent in zip(rates, tangents[1:4], strict=True)
        if not isinstance(tangent, SymbolicZero)
    )  # type: ignore[misc]
    # Where λ = 0 meets a threshold the risk has a pole or a kink, and so has no slope.
    is_kink = (log_r == _BELOW_TABLE) & ((a == 0) | (b == 0))
    log_x_change *= jnp.where(is_kink, jnp.nan, 1.0)
    x_slope, h_slope, u_slope = _slopes_in_log_r((table.inverse_kappa, table.h, table.u), log_r)
    log_r_change = log_x_change * (x / x_slope)
    h_change, u_change = h_slope * log_r_change, u_slope * log_r_change
    # df₂ and B can be nearly constant, so their slopes come from df₂ + h = df and B + u = t.
    return state, State(
        log_r_change, x * log_x_change, a_change, b_change,
        h_change, h * log_x_change - h_change, -u * log_x_change - u_change, u_change,
    )  # fmt: skip


_solve.defjvp(_solve_jvp, symbolic_zeros=True)


def _is_flat(table: Table, state: State) -> Array:
    """Whether κ has reached zero."""
    return (state.log_r == _BELOW_TABLE) & table.has_finite_rank


def own_sums(table: Table, state: State) -> Sums:
    """Of a member with itself, or with another of the same κ."""
    flat = _is_flat(table, state)
    h, u = (zero_where(flat, value) for value in (state.h, state.u))
    u_over_h = lax.stop_gradient(state.u / jnp.where(flat, state.h, 1.0))
    return Sums(state.df2, h, h, _bias(table, flat, state.B), u, u_over_h)


def _own_shift(table: Table, state: State, frozen: Array) -> Shifted | None:
    if table.shift is None:
        return None
    df2, bias, h, trained_h = _at_log_r((*table.shift, table.h), state.log_r)
    return Shifted(
        zero_where(frozen, df2), _bias(table, _is_flat(table, state), bias), h / trained_h
    )


def _bias(table: Table, flat: Array, bias: Array) -> Array:
    return jnp.where(flat, table.least_bias, 0.0) + zero_where(flat, bias)


class Tabulated(NamedTuple):
    """A spectrum as a source. Its sizes are counts."""

    table: Table | None
    condensed: Modes | None
    """A readout is given only the ones that it needs."""
    for_layers: Hidden | None = None
    layers: None = None

    @property
    def hidden(self) -> Hidden:
        assert self.for_layers is not None
        return self.for_layers

    @property
    def modes(self) -> Modes:
        assert self.condensed is not None
        return self.condensed

    @property
    def ridge_unit(self) -> Array:
        return (self.table or self.modes).ridge_unit

    @property
    def noise_unit(self) -> Array:
        return jnp.sqrt(self.modes.outputs) if self.table is None else self.table.noise_unit

    @property
    def has_limits(self) -> bool:
        return True

    def counted(self, width: Array) -> Exact:
        return Exact(width)

    def pair(self, width: Exact, rows: Exact, ridge: Array, is_listed: bool = False) -> Pair:
        table = self.table
        assert table is not None
        state = fixed_point(table, width, rows, ridge / table.ridge_unit)
        flat, frozen = _is_flat(table, state), jnp.isinf(ridge)
        kappa = jnp.where(frozen, jnp.inf, zero_where(flat, table.trace / state.x))
        if not is_listed:
            sums, shifted = own_sums(table, state), _own_shift(table, state, frozen)
            return Pair(width.value, state.a, rows.value, state.b, state.b, sums, kappa, shifted)
        sums, shifted = _sums_between(table, self.modes, state, frozen)
        first, second = as_first((rows.value, state.b)), as_second((width.value, state.a))
        return Pair(*second, *first, as_second(state.b), sums, as_first(kappa), shifted)

    def pair_at(self, width: Exact, rows: Exact, x: Array) -> Pair:
        """`pair` at the ridge where 1/κ is x, unless it is a sample's. It has one slope, in x."""
        table, log_r = self.table, -jnp.log(x)
        assert table is not None
        still = lax.stop_gradient(log_r)
        above = _lookup(table.above, _panel(still).astype(jnp.int32))
        remainder, df2, bias = _at_log_r((table.remainder, table.df2, table.B), still)
        h, u = _at_log_r((table.h, table.u), log_r)
        # The slopes of the sums that can be nearly constant come from those of h and u.
        df_rise, t_fall = h * (still - log_r), u * (still - log_r)
        df2 += df_rise - (h - lax.stop_gradient(h))
        bias -= t_fall + (u - lax.stop_gradient(u))
        a, b = (size.less(above) - remainder - df_rise for size in (width, rows))
        state = State(log_r, x, a, b, h, df2, bias, u)
        shifted = _own_shift(table, state, jnp.zeros(x.shape, bool))
        return Pair(
            width.value, a, rows.value, b, b, own_sums(table, state), table.trace / x, shifted
        )


def of_cells(_: Cells, constants: Tabulated) -> Tabulated:
    return constants


def _sums_between(
    table: Table, modes: Modes, state: State, frozen: Array
) -> tuple[Sums, Shifted | None]:
    """The table cannot give the sums at two ridges: its differences would cancel."""
    inverse = jnp.exp(-state.log_r - jnp.where(state.log_r == _BELOW_TABLE, 2.0, 0.0))
    trained, *tested = (pair_sums(law, as_first(inverse), as_second(inverse)) for law in modes.laws)
    # A sampled spectrum's sums are estimates of positive numbers.
    G, h_ab, h_ba, B, u, _ = (jnp.where(value < 0, 0.0, value) for value in trained)
    flat = _is_flat(table, state)
    either_flat, either_frozen = (as_first(each) | as_second(each) for each in (flat, frozen))
    sums = Sums(
        jnp.where(either_frozen, 0.0, G),
        zero_where(as_second(flat) | as_first(frozen), h_ab),
        zero_where(as_first(flat) | as_second(frozen), h_ba),
        _bias(table, either_flat, B),
        zero_where(as_first(flat) | as_second(frozen), u),
        as_first(own_sums(table, state).u_over_h),
    )
    if not tested:
        return sums, None
    G, B, h_ratio = Shifted.of(tested[0], trained)
    return sums, Shifted(jnp.where(either_frozen, 0.0, G), _bias(table, either_flat, B), h_ratio)
