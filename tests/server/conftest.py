from tests.server.browsing import browser, page, refunds, stage

__all__ = ["browser", "page", "refunds", "stage"]
