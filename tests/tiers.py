"""The two tiers of tests, and the option that writes the stored references. A pytest plugin."""

import inspect
import os
import re

import jax
import pytest

from validation.references import cases, classifier, layers, pairs, ridge, shifts, training
from validation.references.store import stored_in

REFERENCES = (ridge, pairs, training, classifier, layers, shifts)
STORED = [function for module in REFERENCES for function in stored_in(module)]

# Most tests run small arrays, so their time goes to compiling. These flags shorten that.
QUICK_TO_COMPILE = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
if jax.__version_info__ < (0, 11):
    QUICK_TO_COMPILE += " --xla_cpu_use_fusion_emitters=false"


def pytest_addoption(parser):
    parser.addoption(
        "--store-references",
        action="store_true",
        help="run the tests that use a stored reference, and store its values computed afresh",
    )


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    if config.option.store_references:
        # One process must see every value that either tier asks for.
        config.option.numprocesses, config.option.markexpr = 0, ""
        for function in STORED:
            function.record()
    # Any other selection may hold tests that need the compiler as users have it.
    if config.option.markexpr in ("not slow", "slow and not optimised"):
        os.environ.setdefault("XLA_FLAGS", QUICK_TO_COMPILE)
    return (yield)


def _uses_a_reference(function, seen=frozenset()):
    """Whether it names one, or a function of its own file that does."""
    function = inspect.unwrap(function)
    names = set(re.findall(r"\w+", inspect.getsource(function))) - seen
    return any(
        _uses_a_reference(value, seen | names)
        if inspect.isfunction(value) and value.__module__ == function.__module__
        else any(value is module for module in (*REFERENCES, cases))
        for value in map(function.__globals__.get, names)
    )


def pytest_collection_modifyitems(config, items):
    if config.option.store_references:
        items[:] = [item for item in items if _uses_a_reference(item.function)]


def pytest_sessionfinish(session, exitstatus):
    config = session.config
    if config.option.store_references and not config.option.collectonly:
        is_part = config.option.file_or_dir or config.option.keyword or exitstatus != 0
        for function in STORED:
            function.save(keep_others=bool(is_part))
