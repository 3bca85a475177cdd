"""SQL step jobs: the Easy SQL language, on an embedded database, a server or a cluster."""
