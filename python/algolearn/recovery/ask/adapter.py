"""Makes the program of a compiled function take and give what its signature says.

The log has a text as its codes with a 0 at the end, and a table as one flat list, as C does. Where
that is so, or some inputs must be refused, `recovered` is a thin function around the program.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from algolearn.binaries.signature import Signature
from algolearn.recovery.ask.overflow import Widths, with_widths
from algolearn.recovery.write.source import Source

_INNER = "as_in_c"
_CODES_OF = """def codes_of(text):
    if not all("\\0" < c <= "\\x7f" for c in text):
        raise NotImplementedError("only ASCII texts were tried")
    return [*map(ord, text), 0]
"""
_TEXT_OF = """def text_of(codes):
    return codes and "".join(map(chr, codes)).partition("\\0")[0]
"""


@dataclass(frozen=True)
class Adapter:
    """`changed` are the arrays and texts that the function writes to.

    `widths` are by the text of the source. It refuses numbers beyond the `bound`, if there is one.
    """

    signature: Signature
    changed: frozenset[str]
    widths: Mapping[str, Widths] = field(default_factory=dict)
    bound: int | None = None

    def __call__(self, source: Source) -> Source:
        """Each line keeps its number."""
        text = with_widths(source.text, self.widths.get(source.text, {}))
        if self.bound or any(x.is_text or len(x.dimensions) > 1 for x in self.signature.declared):
            lines = "".join(f"    {x}\n" for x in self._body())
            outer = f"def recovered({', '.join(self.signature.names)}):\n{lines}"
            inner = re.sub(r"\brecovered\(", f"{_INNER}(", text)
            text = "\n\n".join([inner, *self._helpers(), outer])
        return Source(text, source.statements)

    def _helpers(self) -> Iterator[str]:
        result = self.signature.result
        if texts := {x.name for x in self.signature.parameters if x.is_text}:
            yield _CODES_OF
        if texts & self.changed or (result and result.is_text):
            yield _TEXT_OF

    def _body(self) -> Iterator[str]:
        signature = self.signature
        arguments, numbers, endings = [], [], []
        for parameter in signature.parameters:
            name = value = parameter.name
            back = ""
            if parameter.is_text:
                value, back = f"codes_of({name})", f"{name}[:] = text_of({name}_items)"
                # A `str` cannot change, which is no loss where there is a result.
                back = f"if isinstance({name}, list):\n        {back}" if signature.result else back
            elif len(parameter.dimensions) > 1:
                value = f"[item for row in {name} for item in row]"
                back = (
                    f"for row_number, row in enumerate({name}):\n"
                    f"        row[:] = {name}_items[row_number * len(row) :][: len(row)]"
                )
            if not parameter.is_text:
                numbers.append("*" * parameter.is_pointer + value)
            if back and name in self.changed:
                yield f"{name}_items = {value}"
                value = f"{name}_items"
                endings.append(back)
            arguments.append(value)
        if self.bound:
            yield f"if any(abs(x) > {self.bound} for x in [{', '.join(numbers)}]):"
            yield f'    raise NotImplementedError("a number is beyond {self.bound}")'
        call = f"{_INNER}({', '.join(arguments)})"
        if signature.result and signature.result.is_text:
            call = f"text_of({call})"
        if not endings:
            yield f"return {call}"
        elif signature.result:
            yield from (f"the_result = {call}", *endings, "return the_result")
        else:
            yield from (call, *endings)
