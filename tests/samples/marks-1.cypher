// An inferred relationship as format version 1 marks it. Users' databases hold these, so never edit this file.
CREATE (a:Entity {name: 'a0'})-[:q]->(b:Entity {name: 'b0'}), (:Entity {name: 'a1'})-[:q]->(:Entity {name: 'b1'})
CREATE (a)-[:INFERRED_p {
  confidence: 0.65, score: 3.0, rule: 'p(X,Y) <- q(X,Y)',
  kg_lnn_owner: 'default', kg_lnn_run: '20260101T020000Z-0a1b2c', kg_lnn_format: 1
}]->(b)
