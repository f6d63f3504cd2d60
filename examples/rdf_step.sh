#!/bin/sh
# A pipeline step: RDF in, the inferred triples out as N-Triples, and a JSON summary on standard error.
# It fails, and writes nothing, if the rules rank hidden facts poorly.
#
#     sh examples/rdf_step.sh < data.ttl > inferred.nt 2> summary.json
exec kg-lnn enrich - --min-mrr 0.2 --output-format nt --json "$@"
