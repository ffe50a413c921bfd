from hypothesis import strategies as st


def decades(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


members = st.integers(1, 1000)
amplitudes = st.one_of(st.just(0.0), decades(-2, 1))
nonlinear_activations = st.sampled_from(["relu", "tanh", "gelu", "sign", "abs"])
activations = st.one_of(nonlinear_activations, st.just("linear"))

targets = st.fixed_dictionaries(
    {"signal": decades(-1, 1), "noise_std": amplitudes, "nonlinear": amplitudes}
)
points = st.fixed_dictionaries(
    {
        "p_over_n": st.one_of(st.just(1.0), decades(-4, 4)),
        "n_over_d": st.one_of(st.just(1.0), decades(-3, 4)),
        "ridge": decades(-12, 4),
        "k": members,
        "signal": amplitudes,
        "noise_std": amplitudes,
        "nonlinear": amplitudes,
        "activation": activations,
    }
)
