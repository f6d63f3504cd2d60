// A job's record as format version 1 has it. Users' databases hold these, so never edit this file.
UNWIND range(0, 2) AS i CREATE (:Entity {name: 'a' + i})-[:q]->(:Entity {name: 'b' + i})
WITH count(*) AS links
CREATE (:_KgLnnJob {
  kg_lnn_job: 'default', kg_lnn_format: 1, kg_lnn_decisions: ['["reject", "Entity:a0", "p", "Entity:b0", ""]']
})
