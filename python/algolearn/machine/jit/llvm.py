"""Turns assembly into code that runs in this process."""

from contextlib import ExitStack

from llvmlite import binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


def can_execute() -> bool:
    """Whether the system lets this process make memory executable."""
    try:
        llvm.check_jit_execution()
    except OSError:
        return False
    return True


def load(assembly: str, resources: ExitStack) -> tuple[int, int]:
    """The addresses of `run` and `aside`, which last until the resources are closed."""
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=2,
        jit=True,
    )
    # A context of its own keeps the module apart from Numba's.
    module = llvm.parse_assembly(assembly, resources.enter_context(llvm.create_context()))
    engine = resources.enter_context(llvm.create_mcjit_compiler(module, machine))
    module.triple = machine.triple
    module.verify()
    with llvm.create_pipeline_tuning_options(speed_level=2) as options:
        options.loop_vectorization = options.loop_unrolling = False
        with (
            llvm.create_pass_builder(machine, options) as builder,
            builder.getModulePassManager() as passes,
        ):
            passes.run(module, builder)
    engine.finalize_object()
    return engine.get_function_address("run"), engine.get_function_address("aside")
