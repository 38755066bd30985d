"""Prints the C that angr's decompiler makes of some functions, for `angr_peer.py`.

It reads a JSON object of names and prototypes, and writes one of names and translation units.
"""

import json
import logging
import sys

import angr
from angr.knowledge_plugins.functions.function import PrototypeSource


def main(library):
    logging.disable()
    project = angr.Project(library, auto_load_libs=False)
    graph = project.analyses.CFGFast(normalize=True, data_references=True)
    project.analyses.CompleteCallingConventions(recover_variables=True)
    functions = project.kb.functions

    def unit(name, prototype):
        """The function, after those that it calls."""
        top = functions[project.loader.find_symbol(name).rebased_addr]
        top.prototype = angr.types.parse_signature(prototype).with_arch(project.arch)
        top.prototype_source = PrototypeSource.USER
        order = [top]
        for function in order:
            for address in functions.callgraph.successors(function.addr):
                own = functions[address]
                if not (own in order or own.is_plt or own.is_simprocedure):
                    order.append(own)
        found = (project.analyses.Decompiler(x, cfg=graph.model).codegen for x in reversed(order))
        return "\n".join(x.text for x in found if x)

    json.dump({x: unit(x, y) for x, y in json.load(sys.stdin).items()}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
