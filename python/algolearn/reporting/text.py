"""Keeps a user's text as text, in formats in which some characters are commands."""

import html
import string

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # At the start of a row, these would be read as options of the line break before it.
        **{character: f"{{{character}}}" for character in "[]*("},
        # Braces keep these from forming dashes and curly quotes.
        **{character: f"{character}{{}}" for character in "-'"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\textquotedbl{}",
    }
)
_MARKDOWN = str.maketrans({character: f"\\{character}" for character in string.punctuation})


def printable(value: object) -> str:
    """The value as one line, with any control character spelled out. None is empty."""
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def html_text(value: object) -> str:
    return html.escape(printable(value))


def latex_text(value: object) -> str:
    return printable(value).translate(_LATEX)


def markdown_text(value: object) -> str:
    return printable(value).translate(_MARKDOWN)


def notebook_html(content: str) -> str:
    """Without these classes, a notebook would set the text between dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{content}\n</div>'
