"""Reads the pages of the manual.

The blocks between <!-- example --> and <!-- end --> stand alone, and manual/tutorials_test.py runs them. Every other
block has a test of its own.
"""

import re

from command import ROOT

EXAMPLE = re.compile(r"<!-- example -->\n(.*?)<!-- end -->\n", re.S)


def without_examples(path):
    return EXAMPLE.sub("", (ROOT / path).read_text())


def examples_in(path):
    return EXAMPLE.findall((ROOT / path).read_text())
