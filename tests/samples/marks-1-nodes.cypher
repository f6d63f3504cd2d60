CREATE (a:Entity:INFERRED_K {
  name: 'a',
  kg_lnn_owner_INFERRED_K: 'default', kg_lnn_run_INFERRED_K: '20261227T120000Z-0a1b2c', kg_lnn_format_INFERRED_K: 1,
  kg_lnn_confidence_INFERRED_K: 0.3, kg_lnn_score_INFERRED_K: 0.125, kg_lnn_rule_INFERRED_K: 'K(X) <- q(X,A), S(A)',
  inferred_u: 7,
  kg_lnn_owner_inferred_u: 'default', kg_lnn_run_inferred_u: '20261227T120000Z-0a1b2c', kg_lnn_format_inferred_u: 1,
  kg_lnn_confidence_inferred_u: 0.3, kg_lnn_score_inferred_u: 0.125,
  kg_lnn_rule_inferred_u: 'u(X) = Y <- q(X,A), v(A) = Y'
})-[:q]->(:Entity:S {name: 'b', v: 7})
