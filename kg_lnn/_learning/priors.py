"""The statistical constants of learning: pseudo-counts, costs, penalties and thresholds of evidence.

Caps on work are in budget.py, or beside the code that they bound. `benchmarks/ablation.py` halves and doubles each
constant here, so they are read as `priors.NAME` when they are needed.
"""

# Rankings and wide sums

# A path's worth for a fact is its precision to this power. Below 1, support counts too.
PRECISION_POWER = 0.8
# Pairs of L1 and L2, from the sparsest fit to the most evenly spread. Held-out facts choose among them.
RANKING_PENALTIES = ((0.5, 0.1), (0.4, 1.0), (0.3, 5.0), (0.1, 30.0))
FACT_PENALTIES = ((1.2, 0.3), (0.5, 6.0), (0.3, 24.0), (0.3, 100.0))
# The sparsest sum for facts is taken unless another's held-out loss is lower by more than this share.
WORTH_MORE_RULES = 0.01
# A mirror's weight starts here.
MIRROR_WEIGHT = 12.0

# A relation's clauses

# What an atom costs, in nats, and as a share of the clause's value.
ATOM_NATS, ATOM_DISCOUNT = 1.5, 0.1
# What a literal costs besides its atoms, in atoms.
NEGATION_ATOMS, COUNT_ATOMS, CONSTANT_ATOMS, RECURSION_ATOMS, THIRD_STEP_ATOMS = 0.5, 0.5, 1.0, 1.0, 2.0
# Pseudo-counts of absent pairs: for a clause in the search, and for a seed with a constant.
SEARCH_ABSENT, CONSTANT_ABSENT = 1.0, 5.0
# A true rule also holds for the missing facts, so the search takes at least this share of its pairs to be absent.
LEAST_ABSENT_SHARE = 0.15
# A cap on the rate of facts that a clause's gain is measured against.
MOST_BASE_RATE = 0.1
# A clause must add this share of the relation's facts.
LEAST_NEW_SHARE = 0.01
# Its confidence must lie this share above the null model's, with these odds for each clause that was tried.
LEAST_LIFT, ODDS_AGAINST_CHANCE = 0.25, 10.0
# A cap on the null probability in a dense cluster.
MOST_CHANCE_IN_BLOCK = 0.25
# What a test on values must gain beyond the logarithm of how many were tried, in nats.
VALUE_TEST_NATS = 4.0
# A clause adds this × its confidence³ × its weight to a ranking, since paths already know what a loose one does.
CLAUSE_IN_RANKING = 2.0
# A wide sum takes a theory's place if its held-out F1 is this many times the theory's, and at least the second.
WIDE_LEAD, LEAST_WIDE_F1 = 2.0, 0.5
# How many absent pairs one counts as that somebody found false.
FALSE_WEIGHT = 4.0

# A class's or a property's clauses

# What the parts of a clause cost in nats, besides the logarithm of how many there were to choose from.
CLAUSE_NATS, NEGATION_NATS, TEST_NATS, CONSTANT_NATS, RECURSION_NATS, COUNT_NATS, CUT_NATS = (
    2.0,
    1.5,
    0.7,
    1.0,
    1.0,
    2.0,
    2.0,
)
# What a covered example is worth, in the coverings that the search starts from.
EXAMPLE_NATS = 4.0

# Templates

# A slot weight w costs SPARSITY × log(1 + w / KNEE), in known facts' losses. That favours one strong choice.
SPARSITY, KNEE = 0.02, 0.2
# The choices of `chain:N` have been screened already.
CHAIN_SPARSITY = 0.005
# The most log-odds for a whole unit of truth. It makes a good rule's truth near 1.
STEEPNESS = 8.0

# Graded clauses

# The log-odds for a whole unit of score.
GRADED_STEEPNESS = 16.0
# A gate's weight w costs GATE_NATS × √pairs × log(1 + w / GATE_KNEE).
GATE_NATS, GATE_KNEE = 0.05, 0.05
# Graded clauses take a theory's place if the known facts' mean confidence is higher by this much.
GRADED_LEAD = 0.1

# Duplicates without labels

# A pair stands out if its likeness is this far above that of its nodes' other candidates.
STAND_OUT_GAP = 0.2
# The pairs that stand out are duplicates if, of the nodes with half that gap, this share has one and a half times it,
LEAST_HEAP = 0.5
# or if this share of all nodes has a presumed duplicate.
LEAST_MATCHED = 0.25
# In any case, this share of them must be presumed duplicates or differ by a rare word.
LEAST_NOISY = 0.25
# The most probability that such stand-ins for labels give: in clusters, and for single matches without decoys' support.
SURE_OF_CLUSTERS, SURE_OF_PAIRS = 0.95, 0.75
# How many stand-ins a person's decision counts as.
DECISION_WEIGHT = 10.0
