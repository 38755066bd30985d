"""Turns assembly into code that runs in this process."""

import os
import threading

from llvmlite import binding as llvm

# A fork waits for a compilation on another thread, which holds LLVM's own lock now and then.
_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


def can_execute() -> bool:
    """Whether the system lets this process make memory executable."""
    try:
        llvm.check_jit_execution()
    except OSError:
        return False
    return True


class Library:
    """Compiled functions, which last as long as this object."""

    def __init__(self, assembly: str) -> None:
        with _LOCK:
            machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
                cpu=llvm.get_host_cpu_name(),
                features=llvm.get_host_cpu_features().flatten(),
                opt=2,
                jit=True,
            )
            # A context of its own keeps the module apart from Numba's.
            module = llvm.parse_assembly(assembly, llvm.create_context())
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            options = llvm.create_pipeline_tuning_options(speed_level=2)
            options.loop_vectorization = options.loop_unrolling = False
            builder = llvm.create_pass_builder(machine, options)
            builder.getModulePassManager().run(module, builder)
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self.addresses = {x: self._engine.get_function_address(x) for x in ("run", "aside")}
