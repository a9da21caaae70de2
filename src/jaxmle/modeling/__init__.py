"""What a model is: a log density, the ranges of its parameters, and facts about it."""
