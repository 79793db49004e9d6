"""Optuna's TPE, pycma and pycma's lq-CMA-ES, each with its defaults."""

import contextlib
import io
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import optuna

from cases.search_functions import BOUND, WORDS, Function, Instance

with warnings.catch_warnings(action="ignore"):  # It would like to plot.
    import cma

optuna.logging.set_verbosity(optuna.logging.WARNING)


class SpentError(Exception):
    """Ends a search that would finish its generation beyond the budget."""


def suggest(trial: optuna.Trial, function: Function) -> list[float]:
    ways: dict[str, Callable[[str], float]] = {
        "real": lambda name: trial.suggest_float(name, -BOUND, BOUND),
        "int": lambda name: trial.suggest_int(name, -BOUND, BOUND),
        "choice": lambda name: trial.suggest_categorical(name, list(range(WORDS))),
    }
    return [ways[kind](f"x{at}") for at, kind in enumerate(function.types)]


def tpe(instance: Instance, seed: int, trials: int) -> None:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda trial: instance(suggest(trial, instance.function)), n_trials=trials)


def with_cma(name: str, instance: Instance, seed: int, trials: int) -> None:
    """It starts in the middle, as Troupe does, and its restarts are switched on."""

    def objective(point: Sequence[float]) -> float:
        if len(instance.values) == trials:
            raise SpentError
        return instance(point)

    function = instance.function
    options = {"bounds": [-BOUND, BOUND], "seed": seed + 1, "verbose": -9}
    options["integer_variables"] = list(range(function.integers))
    with (
        contextlib.suppress(SpentError),
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        # Its manual asks for a first step of about a quarter of the range.
        getattr(cma, name)(objective, np.zeros(function.size), BOUND / 2, options, restarts=9)


PEERS: dict[str, Callable[[Instance, int, int], None]] = {
    "tpe": tpe,
    "pycma": lambda *search: with_cma("fmin2", *search),
    "lq_cma": lambda *search: with_cma("fmin_lq_surr2", *search),
}


def supports(peer: str, function: Function) -> bool:
    return peer == "tpe" or function.choices == 0
