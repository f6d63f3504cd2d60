"""The marks by which kg-lnn knows what it wrote. Users' stores hold them, so they may never change."""

from urllib.parse import quote

VERSION, RECORD_VERSION = 1, 2  # of the marks on a fact, and of a job's record
DEFAULT_OWNER = "default"
EXPORT_OWNER = "export"  # of what an exported update writes

# In Neo4j (docs/neo4j.md)
TYPE_PREFIX = "INFERRED_"
OWNER, RUN, FORMAT = "kg_lnn_owner", "kg_lnn_run", "kg_lnn_format"
# A job's record is a node of its own, and so is a run's claim on the job.
JOB_LABEL, JOB, DECISIONS, GUARDS = "_KgLnnJob", "kg_lnn_job", "kg_lnn_decisions", "kg_lnn_guards"
LEASE, HOLDER, RENEWED = "kg_lnn_lease", "kg_lnn_holder", "kg_lnn_renewed"

# An inferred label or property is a *slot*. Each of its marks is a property of the node: the mark, "_" and the slot.
PROPERTY_PREFIX, OWN_PROPERTIES = "inferred_", "kg_lnn_"
CONFIDENCE, SCORE, RULE = "kg_lnn_confidence", "kg_lnn_score", "kg_lnn_rule"
PROBABILITY, VALUE = "kg_lnn_probability", "kg_lnn_value"

# In RDF (docs/rdf.md)
OWN_IRI = "urn:kg-lnn:"
VOCABULARY = f"{OWN_IRI}vocabulary:"
INFERRED_GRAPH = f"{VOCABULARY}InferredGraph"
JOB_IRI = f"{OWN_IRI}job:"


def job_graph(owner: str, part: str) -> str:
    """The IRI of a job's "facts", "marks" or "decisions", or of a run's "draft:" or "lease:"."""
    return f"{JOB_IRI}{quote(owner, safe='')}:{part}"
