"""From a model file back to a fitted estimator."""

import warnings
from collections.abc import Iterable

from deap_kst.atomic import FilePath
from deap_kst.estimators.base import FormulaModel
from deap_kst.estimators.classifier import KSTClassifier
from deap_kst.estimators.given_formula import FormulaRegressor
from deap_kst.estimators.regressor import KSTRegressor
from deap_kst.estimators.run_codec import RunCodec
from deap_kst.estimators.saving import PROCESS_PARAMETERS
from deap_kst.estimators.smpf import SMPFRegressor
from deap_kst.files.documents import ModelFileError, report_damage
from deap_kst.files.models import read_model
from deap_kst.primitives import Primitive

# The keys are part of the file format.
_ESTIMATORS: dict[str, type[FormulaModel]] = {
    "KSTRegressor": KSTRegressor,
    "KSTClassifier": KSTClassifier,
    "SMPFRegressor": SMPFRegressor,
    "FormulaRegressor": FormulaRegressor,
}


def load(path: FilePath, primitives: Iterable[Primitive] = ()) -> FormulaModel:
    """Return the estimator that ``save`` wrote. Nothing in the file is executed.

    It warns about each parameter that cannot be restored, such as one that was a function.

    :param primitives: those of the model's primitives that are Python functions, which a file
        cannot hold. A formula primitive given here keeps its own initialiser.
    :raises ModelFileError: if any part of the file is damaged, or its format version is newer.
    """
    saved = read_model(path, primitives)
    cls = _ESTIMATORS.get(saved.estimator)
    if cls is None or ("classes_" in saved.attributes) != (cls is KSTClassifier):
        raise ModelFileError(f"{path} holds an unknown kind of model, {saved.estimator!r:.40}.")

    model = cls()
    model.__dict__.update(saved.attributes)
    with report_damage(path):
        codec = RunCodec(saved.primitives, len(model.names_))
        model.runs_ = [codec.decode_run(record, cls._state_type) for record in saved.runs]
    stored_names = saved.parameters.keys() - PROCESS_PARAMETERS
    known_names = stored_names & model.get_params().keys()
    model.set_params(**{name: saved.parameters[name] for name in known_names})
    if lost_names := sorted({*saved.omitted_parameters, *(stored_names - known_names)}):
        warnings.warn(
            f"The parameters {lost_names} of {path} cannot be restored. Predictions do not depend "
            "on them; set them again before fitting.",
            stacklevel=2,
        )
    return model
