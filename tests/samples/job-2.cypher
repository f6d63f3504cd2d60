// A job's record as format version 2 has it. Users' databases hold these, so never edit this file.
UNWIND range(0, 2) AS i CREATE (:Entity {name: 'a' + i})-[:q]->(:Entity {name: 'b' + i})
WITH count(*) AS links
CREATE (:_KgLnnJob {
  kg_lnn_job: 'default', kg_lnn_format: 2,
  kg_lnn_decisions: ['["accept", "", "", "", "p(X,Y) <- q(X,Y)"]', '["reject", "Entity:a0", "p", "Entity:b0", ""]'],
  kg_lnn_guards: '{"approved_only": true, "keys": [[null, "name"]], "max_total": 1, "model": {"origin": {}, "targets": ["p"]}, "named_by": [["Entity", "name"], ["", "name"]]}'
})
