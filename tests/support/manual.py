"""The sections of a page of the docs."""

import re

# Fenced code is matched too, so that a comment in it is not taken for a heading.
_HEADINGS = re.compile(r"^```.*?^```|^(#+) ([^\n]*)", re.DOTALL | re.MULTILINE)


def sections(text):
    """Each heading's text with its subsections, by GitHub's anchor. The title has the introduction, and "" the page."""
    headings = [each for each in _HEADINGS.finditer(text) if each[1]]
    found = {"": text}
    for at, heading in enumerate(headings):
        ends = (each.start() for each in headings[at + 1 :] if len(each[1]) <= max(2, len(heading[1])))
        anchor = re.sub(r"[^\w -]", "", heading[2].lower()).replace(" ", "-")
        found.setdefault(anchor, text[heading.start() : next(ends, len(text))])
    return found
