"""Keys of the columns that are not covariates. No Python argument can have these names."""

X, WEIGHTS, CLUSTER = ":x", ":weights", ":cluster"
# Censored data have X as the time or the lower end, and one of these.
EVENT, HIGH = ":event", ":high"
# The truncation window.
ENTRY, EXIT = ":entry", ":exit"
# Cleaning adds these: the lower end, and 1 where a censored row says anything at all.
LOW, INFORMATIVE = ":low", ":informative"

# Each of these is followed by a parameter's name.
DESIGN, OFFSET = ":design:", ":offset:"

ENDS = (LOW, HIGH, ENTRY, EXIT)
