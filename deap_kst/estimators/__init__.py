"""scikit-learn estimators, composed from the public DEAP parts."""
