"""From a fitted estimator to a model file."""

from typing import Any

import numpy as np

from deap_kst.atomic import FilePath
from deap_kst.estimators.run_codec import RunCodec
from deap_kst.files.models import SavedModel, write_model
from deap_kst.files.primitives import PrimitiveTable

# These belong to the process that ran the fit. A file must not say where a later fit writes.
PROCESS_PARAMETERS = frozenset({"callback", "checkpoint", "customize_toolbox"})


def save_estimator(model: Any, path: FilePath) -> None:
    """Write ``model`` to ``path``. A user's subclass is stored as the estimator that it extends."""
    cls = next(cls for cls in type(model).__mro__ if cls.__module__.startswith("deap_kst."))
    names = cls().get_params().keys() - PROCESS_PARAMETERS
    parameters = {name: getattr(model, name) for name in sorted(names)}
    if isinstance(model.random_state, np.random.RandomState):
        parameters["random_state"] = None  # the runs hold the seeds that it gave
    primitives = PrimitiveTable()
    runs = [RunCodec(primitives, len(model.names_)).encode_run(run) for run in model.runs_]
    write_model(path, SavedModel(cls.__name__, parameters, vars(model), runs, primitives))
