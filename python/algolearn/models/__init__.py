"""Branch predictors: fitting, scoring, saving and running them."""
