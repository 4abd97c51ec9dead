"""Keeps ~/.local out of a Python that was started by its path, without PYTHONNOUSERSITE."""

import os
import site
import sys

if site.ENABLE_USER_SITE and site.USER_SITE in sys.path:
    start, here = sys.path.index(site.USER_SITE), os.path.dirname(__file__)
    # What comes before the standard library is from PYTHONPATH, and stays.
    if os.path.dirname(os.__file__) in sys.path[:start]:
        del sys.path[start : sys.path.index(here, start) if here in sys.path[start:] else None]
site.ENABLE_USER_SITE = False
