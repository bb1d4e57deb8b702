"""The default models, loaded once for all tests. The first run downloads them."""

from functools import cache

from stream.extract.extractor import Extractor
from stream.settings import Settings


@cache
def extractor():
    return Extractor(Settings(threads=1))
