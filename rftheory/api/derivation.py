"""`derive()`: the theory as a user meets it in a REPL or notebook."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import TYPE_CHECKING, Any, overload

import sympy as sp

from rftheory import analysis
from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.core.model import Model
from rftheory.core.results import Anova, Risk
from rftheory.models.gaussian import GAUSSIAN
from rftheory.spectra.modes import Modes
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import TERMS, k
from rftheory.symbolic.compiling import evaluation
from rftheory.symbolic.compiling.derived_model import model_of
from rftheory.symbolic.compiling.signature import as_expression
from rftheory.symbolic.derived import general_symbols, gradient_flow, paper
from rftheory.symbolic.derived.design_formulas import Origin, design_formulas
from rftheory.symbolic.derived.gradient_flow import MOST_ORDER, ShortTime
from rftheory.symbolic.derived.listed_forms import form_of
from rftheory.symbolic.derived.spectrum_forms import ChainForm, GaussianForm, OwnForm, SpectrumForm
from rftheory.symbolic.limits import boundary as boundaries
from rftheory.symbolic.limits import deep_limits, design_limits
from rftheory.symbolic.limits.limits import Limit, limit_of, series_of
from rftheory.symbolic.limits.regimes import LIMITS, Regime
from rftheory.symbolic.printing.display import Formulas, Step, Steps, as_line
from rftheory.symbolic.quantities import derivatives
from rftheory.symbolic.quantities.kappa import KAPPA
from rftheory.symbolic.quantities.links import Link
from rftheory.symbolic.quantities.quantities import as_plain_symbols, expand_in_g
from rftheory.symbolic.theory import classifiers, general, training
from rftheory.symbolic.theory.designs import Ensemble

if TYPE_CHECKING:
    import xarray as xr

_NOT_GIVEN = (sym.split, KAPPA)


class Symbols(Mapping[str, sp.Expr]):
    """The parameters and named intermediates, by attribute or by key."""

    def __init__(self, entries: Mapping[str, sp.Expr]) -> None:
        vars(self).update(entries)

    def __getitem__(self, name: str) -> sp.Expr:
        return vars(self)[name]

    def __getattr__(self, name: str) -> sp.Expr:
        raise AttributeError(unknown_name("symbol", name, self))

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        shown = ((name, as_line(value)) for name, value in self.items())
        return "Symbols(" + ", ".join(n if n == s else f"{n}: {s}" for n, s in shown) + ")"


@dataclass(frozen=True, repr=False, eq=False)
class Derivation(Formulas):
    """An ensemble's `.bias`, `.samp`, `.init`, `.noise`, `.variance`, `.total` and `.train`.

    The named intermediates in them are functions of the parameters, so `sympy.diff` gives the
    total derivative through the fixed point, and `.subs` moves to another fixed point.
    """

    fixed_point: sp.Eq
    """The equation of a member's root. In the paper's case it is the quartic in g."""
    steps: Steps
    symbols: Symbols
    general: Any
    """The same terms for any spectrum."""
    single: Formulas
    """The terms of one model with the whole budget and all the rows, which χ compares with."""
    design: Ensemble
    disagreement: sp.Expr
    """The mean squared difference of two members' outputs, on test inputs."""
    anova: Anova[sp.Expr]
    """The total, as the bias and five variances that take their sources in no order."""
    _origin: Origin | None
    """None in the paper's case."""

    @property
    def chi(self) -> sp.Expr:
        """χ_K: the single model's error minus the ensemble's."""
        return self.ensemble_gain - self.shrinkage_cost

    @property
    def ensemble_gain(self) -> sp.Expr:
        return self.single.variance - self.variance

    @property
    def shrinkage_cost(self) -> sp.Expr:
        return self.bias - self.single.bias

    @property
    def increment(self) -> sp.Expr:
        """Δχ_K = χ_K − χ_{K−1}, for K ≥ 2."""
        if not self.total.has(k):
            raise ValueError("increment adds one member, so the design's count must depend on k")
        return self.total.subs(k, k - 1) - self.total

    @property
    def model(self) -> Model:
        """This ensemble as a `Model`, for `rftheory.analysis` and `validation.compare`."""
        return GAUSSIAN if self._origin is None else model_of(self._origin)

    def phase_map(self, *, fields: Sequence[str] | None = None, **parameters: Any) -> "xr.Dataset":
        """χ and the terms on a grid, as in `rftheory.phase_map`. Any symbol can be an axis."""
        return analysis.phase_map(self.model, fields=fields, **parameters)

    @property
    def limits(self) -> tuple[str, ...]:
        """The names that `limit` accepts."""
        return tuple(LIMITS) if self._origin is None else design_limits.names_for(self._origin)

    @cached_property
    def _layers(self) -> deep_limits.Layers | None:
        """If this is what `derive(depth=…)` gives."""
        depth, shared = self.design.depth, self.design.pairs[-1].layers
        if shared >= depth or self._origin != (self.design, ChainForm(depth)):
            return None
        is_equal = self.design == Ensemble.equal(depth=depth, shared_layers=shared)
        return deep_limits.Layers(depth, shared) if is_equal else None

    def _require_paper(self, what: str) -> None:
        if self._layers is not None:
            raise ValueError(
                f"{what} are derived for one layer only. At depth, take the numbers from "
                "rftheory.risk and rftheory.boundary, which accept depth"
            )
        if self is not _paper():
            raise ValueError(
                f"{what} are those of derive() without arguments. For this ensemble, take the "
                "numbers from its phase_map, which accepts a time"
            )

    def _require_plain(self, what: str) -> None:
        if self.design != Ensemble.equal():
            raise ValueError(
                f"{what} are for K equal members of one layer, with their own features and every "
                "row, and not for this design; take them from derive() without a design"
            )

    def limit(self, name: str, *others: str) -> Limit:
        """The terms and χ in one of the regimes listed by `limits`, or in several at once."""
        if self._origin is None:
            return limit_of(reduce(Regime.further, (name, *others), Regime()))
        if self._layers is not None and _is_wide(name) and not others:
            return deep_limits.wide_limit(self._layers)
        return design_limits.limit_of(self._origin, name, *others)

    def series(self, name: str, order: int | None = None) -> Limit:
        """The terms and χ as series about a limit, through the root, up to order three.

        "infinite_width" is in 1/P, "infinite_data" in 1/N, "large_ridge" in 1/λ, and
        "ridgeless_under" and "ridgeless_over" are in λ. The order is two by default.

        A design of your own has "infinite_ensemble" in 1/K in place of "large_ridge", and the
        order one by default. At depth "infinite_width" also has `best_k` and `tuned`.
        """
        if self._origin is None:
            return series_of(Regime(), name, order)
        if self._layers is not None and _is_wide(name):
            return deep_limits.wide_series(self._layers, order)
        return design_limits.series_of(self._origin, Regime(), name, order)

    @property
    def boundary(self) -> boundaries.Boundary:
        """The equations of χ_K = 0. `rftheory.boundary` traces its curves."""
        return boundaries.boundary() if self._origin is None else boundaries.of_design(self._origin)

    def scaling_exponents(
        self, capacity: Any = None, source: Any = None, growth: Any = None
    ) -> boundaries.ScalingExponents:
        """How the error falls with P on `Spectrum.power_law`, with endless data and no ridge.

        Each member has P^growth features, and there are P^(1 − growth) of them, as in Ruben et
        al. (2024). An argument that is left out stays a symbol.
        """
        self._require_paper("the scaling exponents")
        return boundaries.scaling_exponents(capacity, source, growth)

    @property
    def gradient_flow(self) -> Steps:
        """How a model that is stopped at a `time` follows from the pair relation."""
        return gradient_flow.construction()

    @property
    def sgd(self) -> Steps:
        """How the steps of `SGD` do, with the noise of its start and its batches."""
        self._require_plain("the equations of SGD")
        return training.steps()

    def classifier(self, loss: str = "logistic") -> Steps:
        """The equations behind `rftheory.classification`, and their link to the ridge theory."""
        self._require_plain("the equations of classifiers")
        return classifiers.steps(loss)

    def short_time(self, order: int = 2) -> ShortTime:
        """The terms of gradient flow, and χ, as series in `symbols.time` up to order four."""
        self._require_paper("the short-time series")
        return gradient_flow.short_time(checks.whole_number("order", order, MOST_ORDER))

    def derivative(self, expr: sp.Expr, parameter: str | sp.Symbol, order: int = 1) -> sp.Expr:
        """The total derivative with respect to a parameter, holding the others fixed."""
        name, is_general = str(parameter), False
        if isinstance(expr, sp.Expr) and expr.has(general_symbols.Implied, sym.df_of_kappa):
            expr, is_general = expr.xreplace({KAPPA: sym.kappa}), True
        expr = as_expression(expr)
        order = checks.whole_number("order", order, derivatives.MOST_ORDER, least=0)
        own = (sym.p, sym.N, sym.kappa) if is_general else ()
        by_name = {n: s for n, s in self.symbols.items() if s.is_Symbol and s not in _NOT_GIVEN}
        by_name |= {s.name: s for s in own}
        by_name |= {s.name: s for s in sym.symbols_in(expr) if not isinstance(s, sym.Notated)}
        if name not in by_name:
            raise ValueError(unknown_name("parameter", name, by_name))
        if by_name[name] in (sym.ridge, *own) and is_general:
            return reduce(general_symbols.total_slope, [by_name[name]] * order, expr)
        return derivatives.derivative(expr, by_name[name], order)

    def in_terms_of_g(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with the named intermediates written out as rational functions of the root g."""
        if (expr := as_expression(expr)).has(Link):
            raise ValueError(
                "at depth the formulas double with every layer if they are written out. Read each "
                "name's definition in steps, or get it from the name's own definition()"
            )
        return expand_in_g(expr)

    def plain(self, expr: sp.Expr) -> sp.Expr:
        """`in_terms_of_g`, with g, ψ₁ and ζ cut loose as ordinary symbols.

        This is the form for `solve`, `lambdify`, `limit` and partial derivatives by g. It drops
        a limit's factor `valid`, and with it the check of the regime.
        """
        return as_plain_symbols(expr.xreplace({KAPPA: KAPPA.at_root()}))

    @overload
    def evaluate(self, expr: None = None, *, dps: int = ..., **parameters: Any) -> Risk[Any]: ...
    @overload
    def evaluate(self, expr: sp.Expr, *, dps: int = ..., **parameters: Any) -> Any: ...
    def evaluate(self, expr: sp.Expr | None = None, *, dps: int = 50, **parameters: Any) -> Any:
        """All the terms, or one expression, as mpmath numbers correct to `dps` digits.

        The parameters are those of `rftheory.risk`, one value each. Give "1e-2" or "1/3" as a
        string: the float 1e-2 is not exactly one hundredth.
        """
        if expr is not None:
            return evaluation.evaluate([as_expression(expr)], parameters, dps)[0]
        exprs = [getattr(self, name) for name in Risk.field_names()]
        return Risk(*evaluation.evaluate(exprs, parameters, dps))


def derive(
    design: Ensemble | None = None, *, spectrum: Modes | None = None, df: Any = None, t: Any = None,
    test_df: Any = None, test_t: Any = None, depth: int = 1, shared_layers: int = 0,
) -> Derivation:  # fmt: skip
    """Derive the test error of an ensemble of random-feature models. `.steps` shows the way.

    Without arguments, the model and the four terms are those of "Ensembling With a Fixed Parameter
    Budget: When Does It Help and Why?", section 2.

    Args:
        design: An `Ensemble` of your own, in place of K members that split the budget.
        spectrum: A `Spectrum` in place of Gaussian inputs, with any shift of its test inputs. The
            result then takes `width` and `samples`, as the spectrum's own methods do.
        df: Σ η/(η + κ) over the eigenvalues of a spectrum of your own, in place of Gaussian
            inputs. It is an expression in `derive().symbols.kappa`. The result then takes `width`,
            `samples` and `input_dim` in place of their ratios.
        t: Σ w²κ/(η + κ), where w² is the target's power on each mode.
        test_df: Σ η′/(η + κ), where η′ is each mode's eigenvalue on shifted test inputs.
        test_t: Σ (η′/η) w²κ/(η + κ), for the same inputs.
        depth: The number of random layers in each model. The budget is then the single model's
            width, and the members have as many weights between them.
        shared_layers: How many of those, counted from the first, all members have in common.
    """
    if design is not None and not isinstance(design, Ensemble):
        raise ValueError(f"design must be a rftheory.Ensemble; got {design!r:.80}")
    if (equal := Ensemble.equal(depth=depth, shared_layers=shared_layers)).depth > 1:
        if design is not None:
            raise ValueError(
                "a design has its own layers. Give depth and shared_layers to Ensemble.equal, or "
                "give each Member a list of widths"
            )
        design = equal
    has_sums = any(given is not None for given in (df, t, test_df, test_t))
    if spectrum is not None:
        if has_sums or not isinstance(spectrum, Modes):
            raise ValueError(
                f"spectrum must be a rftheory.Spectrum, and replaces df and t; got {spectrum!r:.80}"
            )
        return _of_design(design or equal, form_of(spectrum, design or equal))
    if design is not None and design.depth > 1:
        if has_sums:
            raise ValueError(
                "df and t do not say what a further activation does, so a derivation at depth is "
                "for Gaussian inputs. Or list the modes in a Spectrum, and pass that"
            )
        return _of_design(design, ChainForm(design.depth))
    if not has_sums:
        return _paper() if design is None else _of_design(design, GaussianForm())
    return _of_design(design or Ensemble.equal(), OwnForm.checked(df, t, test_df, test_t))


def _is_wide(name: str) -> bool:
    return str(name).replace("-", "_") == "infinite_width"


def _terms(formulas: Formulas, parts: Mapping[str, sp.Expr]) -> dict[str, Any]:
    of_anova = {**parts, "bias": formulas.bias, "x": formulas.samp, "total": formulas.total}
    return {name: getattr(formulas, name) for name in (*TERMS, "train", "summary")} | {
        "disagreement": parts["disagreement"],
        "anova": Anova(*map(of_anova.get, Anova.field_names())),
    }


def _symbols(parameters: Iterable[sp.Symbol], names: Mapping[str, sp.Expr]) -> Symbols:
    """A user's symbol keeps its name, even if a named quantity has the same."""
    by_name = {symbol.name: symbol for symbol in parameters}
    names = {**names, "psi2": sym.n_over_d} if "n_over_d" in by_name else names
    return Symbols(by_name | {name: value for name, value in names.items() if name not in by_name})


@cache
def _paper() -> Derivation:
    found = paper.formulas()
    single = {name: getattr(found, name).subs(k, 1) for name in (*TERMS, "train")}
    return Derivation(
        **_terms(found, found.parts),
        fixed_point=found.fixed_point,
        steps=found.steps,
        symbols=_symbols(sym.PARAMETERS, found.names),
        general=general_symbols.for_users(general.derive_general()),
        single=Formulas(
            **single, summary=Steps((Step("These terms at K = 1:", ()), *found.summary))
        ),
        design=Ensemble.equal(),
        _origin=None,
    )


def _of_design(design: Ensemble, spectrum: SpectrumForm) -> Derivation:
    origin = Origin(design, spectrum)
    found, single = design_formulas(origin), design_formulas(origin.single, is_single=True)
    parameters = sym.symbols_in(found.total, found.train, single.total)
    parameters |= {sym.p_over_d} if sym.p_over_n in parameters else set()
    return Derivation(
        **_terms(found, found.parts),
        fixed_point=spectrum.root_step.equations[-1],
        steps=found.steps,
        symbols=_symbols(sorted(parameters, key=lambda s: sym.print_order(s.name)), found.names),
        general=general_symbols.for_users(found.general, {*design.symbols}),
        single=single,
        design=design,
        _origin=origin,
    )
