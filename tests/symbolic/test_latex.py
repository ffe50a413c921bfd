"""Every block compiles with a real pdflatex, and fits a column of 5.5 inches."""

import re
import shutil
import subprocess

import pytest
import sympy as sp

import rftheory as rf

needs_latex = pytest.mark.skipif(
    shutil.which("pdflatex") is None, reason="pdflatex is not installed"
)
PREAMBLE = (
    r"\documentclass{article}\usepackage{amsmath}\setlength{\textwidth}{5.5in}\begin{document}"
)


def overfull_boxes(folder, blocks):
    (folder / "paper.tex").write_text("\n\n".join([PREAMBLE, *blocks, r"\end{document}"]), "ascii")
    command = [
        "pdflatex",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "paper",
    ]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-2000:]
    return re.findall(r"Overfull.*", run.stdout)


@pytest.mark.slow
@needs_latex
def test_every_block_fits(d, tmp_path, run_command):
    S = d.symbols
    design = rf.derive(rf.Ensemble.equal(S.subsample, False, S.shared_features))
    forms = [d, d.general, *map(d.limit, d.limits), d.short_time()]
    steps = [d.steps, d.sgd, d.gradient_flow, d.boundary, design.steps, *(f.summary for f in forms)]
    # A series is taller than a page, so it goes in as displays between which a page can end.
    steps.append(d.series("infinite_data", 1).summary)
    long = [d.chi, d.in_terms_of_g(d.total), d.total.diff(S.ridge)]
    displays = [*(form.latex() for form in forms), *(d.latex(expr, "chi") for expr in long)]
    run_command("derive --out terms.tex")
    blocks = [r"\input{terms}", *(s.latex() for s in steps), *(rf"\[{text}\]" for text in displays)]
    assert overfull_boxes(tmp_path, blocks) == []


@pytest.mark.slow
@needs_latex
def test_a_bootstrap_on_shifted_inputs_fits(tmp_path):
    shifted = rf.Spectrum([1, 0.01], [1, 0.5], 1, [10, 100], 1 / 3, test_eigenvalues=[0.5, 0.06])
    d = rf.derive(rf.Ensemble.equal(bootstrap=True), spectrum=shifted)
    series = rf.derive(rf.Ensemble.equal(0.5)).series("ridgeless_over")
    assert overfull_boxes(tmp_path, [d.steps.latex(), series.summary.latex()]) == []


@pytest.mark.slow
@needs_latex
def test_a_line_that_is_too_wide_is_noticed(d, tmp_path):
    assert overfull_boxes(tmp_path, [rf"\[{sp.latex(d.chi)}\]"])


NAMES = ("a%b", "a#b", "a&b", "$", "a~", "a{", "a}", "a^", "a_", r"\input{x}", "a\n\nb", "η₁", "é")


def test_no_name_is_taken_for_an_instruction(d):
    assert r"\mathrm{a\%b}" in d.latex(sp.Symbol("a%b")) and r"\%" in d.latex(d.bias, "50%")
    for name in NAMES:
        (_, line, _) = d.latex(sp.Symbol(name) * sp.Function(name)(d.symbols.k)).splitlines()
        bare = re.sub(r"\\[^A-Za-z]", "", line.replace("&=", ""))
        assert line.isascii() and not re.search(r"[%#&$~]|\\input", bare), line
        assert bare.count("{") == bare.count("}"), line
    for name in ("eta_1", r"\hat{\eta}_{1}", "x'"):
        assert sp.latex(sp.Symbol(name)) in d.latex(sp.Symbol(name))


@pytest.mark.slow
@needs_latex
def test_any_name_compiles(d, tmp_path):
    S, share = d.symbols, sp.Symbol("50%", positive=True)
    exprs = [sp.Symbol(name) ** 2 * sp.Function(name)(S.k) for name in NAMES]
    exprs.append(d.bias.subs(S.ridge, share))
    design = rf.derive(rf.Ensemble(rf.Member(share * S.width)))
    blocks = [rf"\[{d.latex(expr)}\]" for expr in exprs]
    assert overfull_boxes(tmp_path, [*blocks, design.steps.latex()]) == []


def test_the_blocks_say_what_they_mean(d):
    assert "smallest positive root" in d.latex() and "[K=1]" not in sp.latex(d.chi)
    assert r"\psi _{1} > \psi _{2}" in d.limit("ridgeless_over").summary.latex()
    assert "\nDrawing a member's" in d.steps.latex()


def test_ratios_and_differences_read_as_they_are_written(d):
    S = d.symbols
    assert "= P/N - K" in d.latex(S.p_over_n - S.k)
    assert r"\frac{P/D}{K}" in d.latex(S.p_over_n * S.n_over_d / S.k)
    assert r"\left(P/N\right)^{2}" in d.latex(S.p_over_n**2)
    assert r"K \left(P/N\right)" in d.latex(1 + S.k * S.p_over_n)
    assert r"\left(P/D\right) \psi_{2}" in d.latex(S.p_over_n * S.n_over_d**2)
    assert "/(P/N - K)" in repr(d.limit("ridgeless_over"))


@pytest.mark.slow
@needs_latex
def test_every_block_fits_at_depth(tmp_path):
    d = rf.derive(depth=12, shared_layers=2)
    series, slope = d.series("infinite_width"), d.derivative(d.bias + d.samp, "ridge", 2)
    forms = [d.general, series, series.tuned, *map(d.limit, d.limits)]
    blocks = [d.steps.latex(), *(form.summary.latex() for form in forms)]
    blocks += [rf"\[{d.latex(expr, 'y')}\]" for expr in (d.chi, slope)]
    assert overfull_boxes(tmp_path, blocks) == []
