import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.contour import ContourSet

import rftheory as rf
from rftheory import validation

BUDGETS = np.logspace(-2, 2, 201)


def test_phase_map_is_centred_on_zero_with_its_contour():
    _, ax = plt.subplots()
    assert rf.plot_phase_map(rf.phase_map(BUDGETS[::-1], np.logspace(-1, 0, 30), 1e-2), ax) is ax
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_xlabel()) == ("log", "log", "$P/N$")
    mesh, contour = ax.collections
    assert mesh.norm(0.0) == pytest.approx(0.5)
    assert isinstance(contour, ContourSet)
    x, y = contour.get_paths()[0].vertices.T
    assert x[y.argmin()] == pytest.approx(rf.sign_changes(0.1, 1e-2)[0], rel=0.01)


def test_infinite_cells_take_the_end_colours_and_zero_ridge_is_drawn():
    ax = rf.plot_phase_map(rf.phase_map(BUDGETS, 1, [0, 1e-4, 1e-2, 1]), x="ridge")
    mesh = ax.collections[0]
    assert mesh.norm(mesh.get_array()[100, 0]) >= 1
    assert ax.get_xscale() == "symlog"
    assert ax.get_xlim()[0] == 0
    ax.figure.canvas.draw()


@pytest.mark.parametrize("quantity", ["chi", "total", "samp", "shrinkage_cost"])
def test_flat_and_one_signed_maps_draw(quantity):
    grid = rf.phase_map([1, 2, 3], [1, 2], 0.1, k=1, activation="abs")
    ax = rf.plot_phase_map(grid, quantity=quantity)
    ax.figure.canvas.draw()
    assert len(ax.collections) == 1


def test_decomposition_shades_between_the_two_models():
    ax = rf.plot_decomposition(rf.phase_map(BUDGETS, 10, 1e-2))
    single, split = (rf.risk(BUDGETS, 10, 1e-2, k) for k in (1, 2))
    expected = [
        split.bias,
        split.samp,
        split.init,
        split.noise,
        split.variance,
        single.variance,
        single.bias,
    ]
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], expected, rtol=1e-12)
    assert {"ensemble gain", "shrinkage cost"} <= set(ax.get_legend_handles_labels()[1])


def test_curves_leave_a_gap_at_an_infinite_peak():
    grid = rf.phase_map(BUDGETS, 10, 0)
    assert np.isnan(rf.plot_curve(grid).lines[0].get_ydata()).sum() == 1
    rf.plot_decomposition(grid).figure.canvas.draw()


def test_k_against_ridge_marks_both_minima():
    ax = rf.plot_k_against_ridge(rf.phase_map(10, 10, np.logspace(-4, 0, 81), range(1, 51)))
    by_ridge, by_k = (axes.lines[1].get_xdata()[0] for axes in ax.figure.axes)
    assert by_ridge == pytest.approx(rf.optimal_ridge(10, 10).ridge, rel=0.06)
    assert by_k == 36


def test_an_activations_name_is_not_read_as_mathtext():
    named = rf.Activation(r"cost in $ or \bad{$", 0, 0.5, 0.3)
    ax = rf.plot_curve(rf.phase_map(BUDGETS, 1, 1, activation=named))
    ax.figure.canvas.draw()
    assert ax.get_title().startswith(r"cost in \$ or")


def test_maps_of_the_wrong_shape_are_refused():
    curve = rf.phase_map(BUDGETS, 1, 1)
    with pytest.raises(ValueError, match="needs 2-D data"):
        rf.plot_phase_map(curve)
    with pytest.raises(ValueError, match="Did you mean 'total'"):
        rf.plot_curve(curve, quantity="totl")
    with pytest.raises(ValueError, match="ridge and k"):
        rf.plot_k_against_ridge(rf.phase_map([1, 2], [1, 2], 1))


def test_a_spike_does_not_set_the_scale():
    grid = rf.phase_map(BUDGETS, np.logspace(-1, 2, 31), 1e-12)
    assert rf.plot_phase_map(grid).collections[0].norm.vmax < 1e-3 * grid.chi.max()
    for plot in (rf.plot_curve, rf.plot_decomposition):
        assert 1 < plot(grid.sel(n_over_d=10, method="nearest")).get_ylim()[1] < 100


def test_a_power_law_is_straight_unless_that_would_hide_a_curve():
    grid = rf.phase_map(np.logspace(0, 1, 5), np.logspace(1, 4, 20), 0.01, k=1)
    law = grid.isel(p_over_n=-1)
    ax = rf.plot_curve(law, quantity="total")
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert rf.plot_curve(law.assign(total=-law.total), ax, quantity="total").get_ylim()[0] < 0
    assert rf.plot_curve(grid.isel(n_over_d=0), quantity="total").get_yscale() == "linear"


@pytest.mark.parametrize("widths", [[120, 240], [600, 1000, 1600], [600], [60, 2400]], ids=str)
def test_a_narrow_range_has_labelled_ticks(widths, recorded):
    result = recorded("ridge-designs").sel(width=widths, design="bagged")
    ax = validation.plot_simulation(result.assign_attrs(own_design="drawn without its theory"))
    ax.figure.canvas.draw()
    low, high = ax.get_xlim()
    shown = [t.get_text() for t in ax.get_xticklabels() if low <= t.get_position()[0] <= high]
    assert len({*shown} - {""}) >= 3


def test_an_axis_is_scaled_as_it_is_spaced():
    ax = rf.plot_phase_map(rf.phase_map(np.linspace(0.05, 4, 80), 10, 0.01, [1, 2, 4, 8]))
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")


def test_a_quantity_that_turns_negative_gets_diverging_colours_and_a_contour():
    grid = rf.phase_map(np.logspace(-1, 1, 9), np.logspace(-1, 1, 9), 0.01)
    mesh, contour = rf.plot_phase_map(
        grid.assign(total=grid.total - 0.8), quantity="total"
    ).collections
    assert mesh.norm.vmin == -mesh.norm.vmax and contour.levels.tolist() == [0]


def test_the_faintest_values_still_show_their_sign():
    grid = rf.phase_map([1, 2], [1, 2], 0.01)
    mesh = rf.plot_phase_map(
        grid.assign(chi=grid.chi.copy(data=[[1e-9, -1e-9], [1, -1]]))
    ).collections[0]
    (red, _, blue, _), (less_red, _, more_blue, _) = mesh.to_rgba(mesh.get_array())[:, 0]
    assert red > blue + 0.05 and more_blue > less_red + 0.05
    assert rf.plot_phase_map(grid, cmap="PuOr").collections[0].cmap.name == "PuOr"


def test_a_family_of_curves():
    grid = rf.phase_map(np.logspace(-1, 1, 9), 3, 0.01, k=[1, 2, np.inf], split=False)
    ax = rf.plot_curve(grid, quantity="total", label="$a", linestyle=":")
    assert [text.get_text() for text in ax.get_legend().get_texts()][1] == r"\$a, $K = 2$"
    np.testing.assert_array_equal(ax.lines[2].get_ydata(), grid.total[:, 2])
    assert {line.get_linestyle() for line in ax.lines} == {":"}


def test_three_panels_fit_across_a_paper():
    figure, axes = plt.subplots(1, 3, figsize=(5.5, 2.2), layout="constrained")
    for ax, ridge in zip(axes, (1e-4, 1e-2, 1), strict=True):
        rf.plot_phase_map(rf.phase_map(np.logspace(-1, 1, 9), np.logspace(-1, 1, 9), ridge), ax)
    figure.canvas.draw()
    titles = [ax.title.get_window_extent() for ax in axes]
    assert titles[0].x1 < titles[1].x0 and titles[1].x1 < titles[2].x0
    assert min(ax.get_window_extent().width for ax in axes) > 1.1 * figure.dpi
