"""Several methods on one system, with equal budgets and the same seeds."""
