"""Reading of data files into numeric features for training and prediction."""

from deap_kst.tables.encoding import check_encoding
from deap_kst.tables.prediction import prediction_data
from deap_kst.tables.reading import read_table
from deap_kst.tables.table import Table, TableError
from deap_kst.tables.training import TrainingData, training_data

__all__ = [
    "Table",
    "TableError",
    "TrainingData",
    "check_encoding",
    "prediction_data",
    "read_table",
    "training_data",
]
