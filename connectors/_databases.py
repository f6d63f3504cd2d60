"""Opens the database that a source names."""

from collections.abc import Iterator
from contextlib import contextmanager

from kg_lnn._base.errors import KgLnnError
from ._stores import Store, StoreOptions, is_endpoint, is_neo4j


@contextmanager
def open_store(source: object, options: StoreOptions) -> Iterator[Store]:
    """Inside, a failure of the database or of the connection is a KgLnnError."""
    if is_neo4j(source):
        from ._neo4j.connection import connected
        from ._neo4j.store import Neo4jStore

        with connected(source, options.database) as connection:
            yield Neo4jStore(connection)
    elif is_endpoint(source):
        from ._sparql.client import Client
        from ._sparql.store import SparqlStore

        with Client(str(source), options.update_url, options.timeout) as client:
            yield SparqlStore(client)
    else:
        raise KgLnnError("expected a Neo4j URI or driver, or the URL of a SPARQL endpoint")
