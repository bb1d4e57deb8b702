from tests.store.conftest import make_shelf, shelf  # noqa: F401
