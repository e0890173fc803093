"""Many machines: Temporal hands runs to workers, and Postgres holds them."""

from importlib.util import find_spec

from doggedly.base.errors import missing_extra

if find_spec("temporalio") is None:
    raise missing_extra("workers", "Temporal")
