"""Variational inference for Bayesian regression."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, is_instance, on_host
from ._call import Call, Callback
from ._errors import InvalidArgument
from ._inputs import PathLike, Source, TableOptions, check_keywords, is_path, source_of, storable
from ._results import Result, Table, table_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class TheoremCheck(NamedTuple):
    """Both sides of an inequality that holds at the optimum."""

    left: float
    right: float
    holds: bool


@dataclass(frozen=True, eq=False, repr=False)
class ViResult(Result):
    """The result of `vi`, for n rows and d coefficients."""

    posterior: Table
    """As posterior.csv, the intercept first: each coefficient's `mean` and `sd` for standardised data, and in the
    data's own units its `effect`, `effect_sd` and the 95% interval from `lower` to `upper`."""
    factor: Floats
    """C at the optimum: shape (d, d), lower triangular. The covariance is `factor @ factor.T`."""
    descents: Table
    """A row for each method and start, with its verdict, as descents.csv."""
    looseness: Table
    """A row for each descent and recorded iteration, as looseness.csv."""
    n: int
    d: int
    positive: str | None
    """The class that counts as +1."""
    noise_variance: float
    """Of a linear model, given or estimated, as a share of the response's variance. NaN for a logistic one."""
    smoothness: float
    convexity: float
    optimum: float
    """The least negative ELBO."""
    checks: dict[str, TheoremCheck]
    """Under "theorem7" and "theorem10"."""
    seconds: float
    folder: Path | None
    _predictor: dict[str, Any]

    def predict(self, data: Source, **options: Unpack[TableOptions]) -> Table:
        """The expected response of each new row, or the probability of the positive class.

        The table has its `mean` and `sd`, its 95% interval from `lower` to `upper`, and for a linear model that of a
        new observation, from `observation_lower` to `observation_upper`. A row with a missing value has NaN.

        Args:
            data: Rows with the fitted columns, found by name or else by place. The response may be left out.
            **options: How a text file is read.
        """
        check_keywords("predict", options, TableOptions)
        with Call({}) as call:
            return table_of(_core.predict(call, self._predictor, {**options, "data": source_of("data", data)}))


def _values_of(response: Any) -> NDArray[Any]:
    """Numbers, booleans, text or objects."""
    if is_instance(response, "pandas", "Series") and response.dtype.kind in "iuf":
        return np.asarray(response.to_numpy(np.float64, na_value=np.nan))
    if is_instance(response, "pandas", "Series") and response.dtype.kind == "b" and response.hasnans:
        return np.asarray(response, object)
    if type(response).__module__.partition(".")[0] in ("builtins", "pandas") or type(response) is np.ndarray:
        with contextlib.suppress(ValueError):  # on_host names the fault.
            if (values := np.asarray(response)).dtype.kind in "OSTU":
                return values
    return on_host("response", response)


def _encode(values: NDArray[Any], model: str) -> tuple[NDArray[Any], list[str] | None]:
    """Numbers as they are. Otherwise the labels, and each value's place among them."""
    if values.dtype.kind in ("iufc" if model == "logistic" else "biufc"):
        return values, None
    places: dict[str, int] = {}
    texts = ("NA" if v is None else v.decode(errors="replace") if isinstance(v, bytes) else storable(v) for v in values)
    return np.array([places.setdefault(text, len(places)) for text in texts]), list(places)


def _higher_category(response: Any) -> str | None:
    """The later of the two classes that occur, if `response` is an ordered Categorical."""
    if not is_instance(getattr(response, "dtype", None), "pandas", "CategoricalDtype") or not response.dtype.ordered:
        return None
    return None if response.isna().all() else str(response.max())


def _place_of(column: str, frame: Any) -> int | None:
    """The column that the reader will take, from 0. The reader itself says what is wrong with `column`."""
    names = [storable(name) for name in frame.columns]
    if column.isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    if column in names:
        return names.index(column)
    return next((place for place, name in enumerate(names) if name.lower() == column.lower()), None)


def _table_of(data: Any, response: Any, model: str) -> dict[str, Any]:
    """The arguments `data` and `response` as one table and its column, and any `positive` they imply."""
    is_frame = is_instance(data, "pandas", "DataFrame")
    words: dict[int, list[str]] = {}
    higher = None
    if isinstance(response, str | numbers.Integral) and not isinstance(response, bool):
        column = str(response).strip()
        if is_frame and (place := _place_of(column, data)) is not None:
            if not isinstance(response, str) and response in data.columns and data.columns[place] != response:
                raise InvalidArgument(
                    f"`response` is {response}, which is one column's number from 1 and another's label; "
                    f"give the features as `data`, and the values as `response`, such as frame.pop({response})"
                )
            higher = _higher_category(data.iloc[:, place])
    elif is_path(data):
        raise InvalidArgument("`response` must be a column's name, or its number from 1, when `data` is a file")
    else:
        data = data if is_frame else on_host("data", data)
        if is_instance(response, "pandas", "DataFrame") and response.shape[1] == 1:
            response = response.iloc[:, 0]
        higher = _higher_category(response)
        values = _values_of(response)
        if data.ndim == 0 or data.size == 0 or values.shape not in ((len(data),), (len(data), 1)):
            raise InvalidArgument(
                f"`data` has shape {data.shape} and `response` {values.shape}; give rows, and one response for each"
            )
        if is_frame and is_instance(response, "pandas", "Series") and not response.index.equals(data.index):
            raise InvalidArgument("`data` and `response` differ in their index; align them, or give an array")
        values, labels = _encode(values.reshape(-1), model)
        if is_frame:
            data = data.copy(deep=False)
            data.insert(data.shape[1], "response", values, allow_duplicates=True)
        else:
            data = np.column_stack([data.reshape(len(data), -1), values])
        column = str(data.shape[1])
        words = {data.shape[1] - 1: labels} if labels else {}
    return {
        "data": source_of("data", data, words),
        "response": column,
        "positive": higher if model == "logistic" else None,
    }


def vi(
    data: Source,
    response: str | int | ArrayLike,
    *,
    model: Literal["linear", "logistic"],
    positive: str | float | None = None,
    noise_variance: float | None = None,
    categories: Sequence[str | int] | str = (),
    reference: Mapping[str | int, object] | Sequence[str] | str = (),
    prior_sd: float = 1,
    method: Sequence[str] | str = (),
    rho: Sequence[float] | Floats | float = (),
    iterations: int = 1000,
    tolerance: float = 1e-3,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[TableOptions],
) -> ViResult:
    """Fits a Gaussian to the posterior of a Bayesian regression, and compares three descents on the way there.

    The features are standardised, an intercept is added, and the prior is N(0, I). A linear response is standardised
    too. A category becomes an indicator for each level but its reference. Dates, identifiers and rows with a missing
    value are left out with a warning.

    Args:
        data: A file, an array or a DataFrame, with one observation a row.
        response: A column of `data`, by name or by number from 1; or its values, one for each row.
        positive: The class that counts as +1. It may be left out for numbers (the greater), booleans, no and yes,
            - and +, or an ordered Categorical (the higher).
        noise_variance: Of a linear model, as a share of the response's variance; by default the one that maximises
            the evidence.
        categories: Columns of numbers to take as categories. Text and a Categorical are so anyway.
        reference: For some categories, the level that the others are set against, such as {"month": "jan"}; by default
            the one that sorts first, or a Categorical's first.
        prior_sd: Of each standardised feature's coefficient; `mean`, `sd` and `factor` are in units of it.
        method: Any of "naive", "projected" and "proximal"; by default all three. "none" gives the posterior alone.
        rho: Each descent starts at m = 0, C = rho I; by default 33 values from 1e-6 to 1e2.
        tolerance: A descent has converged if its last looseness is at most this.
        out: A run folder.
        **options: Which columns are features, and how a text file is read.
    """
    given = dict(locals())
    check_keywords("vi", options, TableOptions)
    with Call(given) as call:
        given |= {**options, **_table_of(data, response, model)}
        if positive is not None:
            given["positive"] = str(positive)
        if isinstance(reference, Mapping):
            given["reference"] = [f"{column}={level}" for column, level in reference.items()]
        fields = _core.vi(call, given)
        fields["_predictor"]["has_response"] = isinstance(response, str | numbers.Integral)
        iteration = fields.pop("iterations")
        objective = np.array(fields["descents"].pop("objective")).reshape(-1, len(iteration))
        descents = table_of(fields["descents"])
        looseness = objective - fields["optimum"]
        starts = {name: descents[name] for name in ("method", "rho")}
        ends = {"first_looseness": looseness[:, 0], "last_looseness": looseness[:, -1], "verdict": descents["verdict"]}
        fields |= {
            "descents": Table(starts | ends),
            "looseness": Table(
                {name: values.repeat(len(iteration)) for name, values in starts.items()},
                iteration=np.tile(iteration, len(objective)),
                objective=objective.ravel(),
                looseness=looseness.ravel(),
            ),
            "d": len(fields["name"]),
            "posterior": table_of({name: fields.pop(name) for name in ("name", "mean", "sd")} | fields.pop("effects")),
            "checks": {name: TheoremCheck(**fields.pop(name)) for name in ("theorem7", "theorem10")},
            "positive": fields["positive"] or None,
        }
        return ViResult(backend=call.backend, **fields)
