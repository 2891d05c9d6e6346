"""The schema of format version 2.

These field names are the format. They are independent of the classes that the records are
converted to, so renaming an attribute there changes no file. A new field with a default is
compatible with existing files; any other change needs a new version and a migration.
"""

import sys
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from deap_kst.preprocessing.encoding.columns import AnyColumn

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Index = Annotated[int, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]
NON_EMPTY = Meta(min_length=1)


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A JSON object. An unknown field is an error, so that loading never discards one."""


class ListValue(Record, tag="list"):
    items: list["Value"]


class TupleValue(Record, tag="tuple"):
    items: list["Value"]


class DictValue(Record, tag="dict"):
    items: list[tuple[str | int | bool | Finite, "Value"]]


class PrimitiveValue(Record, tag="primitive"):
    index: Index


class NonFiniteValue(Record, tag="float"):
    text: Literal["inf", "-inf", "nan"]


class LikelihoodRecord(Record, tag="likelihood"):
    """A noise model. ``files.likelihoods`` gives the order of each one's parameters."""

    name: str
    parameters: list[Annotated[float, Meta(ge=0, le=sys.float_info.max)]] = []
    unit: Positive = 1.0


# A hyperparameter or a score. Objects stand for the types that JSON cannot tell apart.
Value = (
    None | bool | int | Finite | str
    | ListValue | TupleValue | DictValue | PrimitiveValue | NonFiniteValue | LikelihoodRecord
)  # fmt: skip


class PrimitiveRecord(Record):
    """``formula`` is null for a Python function. ``draws`` are samples of the initialiser."""

    name: str
    formula: str | None
    cost: Finite
    draws: list[list[Finite]] = []


class EdgeRecord(Record):
    """``numbers`` is the weight and then the parameters; ``pinned`` has a bit for each.

    The source is exactly one of ``feature``, ``sum`` and ``product``.
    """

    primitive: Index
    numbers: list[Finite]
    pinned: Index
    feature: Index | None = None
    sum: list["EdgeRecord"] | None = None
    product: list["EdgeRecord"] | None = None


class DecompositionRecord(Record):
    """A formula of ``template`` or ``group_by``, as it is displayed."""

    form: str
    parts: dict[str, list[EdgeRecord]]
    is_grouped: bool = False


class NamedConstantsRecord(Record):
    """``indices`` count the weights and parameters of a tree's root and edges, in preorder."""

    indices: dict[str, list[Index]]
    formula: str | None = None


class UncertaintyRecord(Record):
    """The matrices are lists of columns, with a value for each free number. Null is infinity."""

    covariance_root: list[list[Finite]]
    noise_std: Positive
    residual_quantiles: list[Annotated[float, Meta(ge=0, le=sys.float_info.max)]]
    row_count: Positive
    null_directions: list[list[Finite]] = []
    degrees_of_freedom: Positive | None = None
    leave_one_out_loss: Finite | None = None


class FormulaRecord(Record):
    """``description_length`` is null if it is infinite or was not computed."""

    loss: Finite
    tree: list[EdgeRecord]
    description_length: Finite | None = None
    decomposition: DecompositionRecord | None = None
    named_constants: NamedConstantsRecord | None = None
    uncertainty: UncertaintyRecord | None = None
    held_out_loss: Finite | NonFiniteValue | None = None


class FrontRecord(Record):
    chosen: Index
    formulas: Annotated[list[FormulaRecord], NON_EMPTY]
    likelihood: LikelihoodRecord | None = None
    outlier_rows: list[Index] = []


class StatisticsRecord(Record):
    """A formula on the training rows. Features are in ascending order, and terms in the tree's."""

    feature_ranges: tuple[tuple[Finite, Finite], ...]
    output_range: tuple[Finite, Finite]
    output_std: Annotated[float, Meta(ge=0, le=sys.float_info.max)]
    variance_fractions: tuple[Annotated[float, Meta(ge=0, le=1)], ...]


class FidelityRecord(Record):
    """The scores of each formula of a front, measured with ``chosen`` of every other front."""

    chosen: Index
    scores: list[dict[str, int | Finite]]


class IndividualRecord(Record):
    """``fitness`` is the error and the complexity, or null if the tree is not evaluated."""

    tree: list[EdgeRecord]
    fitness: tuple[Finite, Finite] | None = None


class IslandRecord(Record):
    """``best_description_length`` is null until the island has run."""

    seed: Index
    row_count: Count
    complexity_penalty: Finite
    max_complexity: Finite
    population: list[IndividualRecord]
    best_description_length: Finite | None = None
    stagnation_cost: Finite = 0.0
    is_exploration: bool = False
    features: list[Index] = []
    likelihood: LikelihoodRecord | None = None


class IslandSearchRecord(Record, tag="islands"):
    """``relative_error`` and ``best_description_length`` are null until they are computed."""

    island_count: Count
    seed: Index
    exploration_islands: list[tuple[Index, IslandRecord]]
    front: list[IndividualRecord]
    round_count: Index
    evaluation_count: Index
    relative_error: Finite | None = None
    best_description_length: Finite | None = None
    last_improvement_round: Index = 0
    last_gain: Finite = 0.0
    is_exact: bool = False
    likelihood: LikelihoodRecord | None = None
    readable_front: list[IndividualRecord] = []
    archive: list[tuple[FormulaRecord, LikelihoodRecord]] = []


class SMPFSearchRecord(Record, tag="smpf"):
    """``random_state`` is the result of ``random.Random.getstate``."""

    random_state: tuple[int, list[Index], Finite | None]
    population: list[IndividualRecord]
    front: list[IndividualRecord]


class ScalerRecord(Record):
    feature_shifts: list[Finite]
    feature_scales: list[Positive]
    target_shift: Finite
    target_scale: Positive


class RunRecord(Record):
    """One output's search. The trees of ``state`` are in the units of ``scaler``."""

    seed: Index
    scoring_fingerprint: str
    round_count: Index
    history: list[tuple[Index, Finite]] = []
    scaler: ScalerRecord | None = None
    sampling_trees: list[list[EdgeRecord]] = []
    state: IslandSearchRecord | SMPFSearchRecord | None = None


class TableLayoutRecord(Record):
    """The data file of ``deap-kst fit``. ``positions`` are its columns, if it had no header."""

    target: str
    positions: list[str] | None


class ModelDocument(Record):
    """A fitted estimator. Edges and values refer to ``primitives`` by index.

    ``omitted_parameters`` names the hyperparameters whose values were Python objects.
    ``statistics`` is empty, or has an item for each formula of each front.
    ``columns`` encode the user's table as the features, unless those are the same.
    """

    estimator: str
    primitives: list[PrimitiveRecord]
    parameters: dict[str, Value]
    feature_count: Count
    fronts: Annotated[list[FrontRecord], NON_EMPTY]
    omitted_parameters: list[str] = []
    feature_names: list[str] | None = None
    classes: list[str | bool | int | Finite] | None = None
    columns: list[AnyColumn] | None = None
    table_layout: TableLayoutRecord | None = None
    fidelity: dict[str, Value] | None = None
    front_fidelity: list[FidelityRecord] = []
    statistics: list[StatisticsRecord | None] = []
    runs: list[RunRecord] = []


class FitRecord(Record, tag="settings"):
    """The identity of a fit: a digest of its data, and one of each setting."""

    data: str
    settings: dict[str, str]
    default_settings: list[str]


class Version1FitRecord(Record, tag="version 1"):
    """The identity of a fit in format version 1: one digest of data and settings together."""

    digest: str


class CheckpointDocument(Record):
    """A fit between two rounds. ``fronts`` are those of the finished outputs."""

    fit: FitRecord | Version1FitRecord
    primitives: list[PrimitiveRecord]
    elapsed_seconds: Finite
    fronts: list[FrontRecord]
    runs: Annotated[list[RunRecord], NON_EMPTY]
