"""Users' expressions are parsed into a tree, and never run as Python."""

import ast

from cennkit.model.errors import InputError

MAX_LENGTH = 1000


def parse_expression(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the expression has {len(text)} characters; the limit is {MAX_LENGTH}")
    try:
        return ast.parse(" ".join(text.split()), mode="eval").body
    except SyntaxError as error:
        raise InputError(f"cannot read the expression {text!r}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"cannot read the expression {text!r}") from None
