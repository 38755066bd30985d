"""The whole of a program's assembly: its two functions, and what they call."""

from algolearn import _machine
from algolearn.machine.jit.assembly import KEEPING_REGISTERS, METADATA
from algolearn.machine.jit.functions import Function
from algolearn.machine.jit.loops import optimize_loops
from algolearn.machine.jit.register_code import RegisterCode, slot_set

# The runtime is called through functions that keep the caller's registers, so that a loop pays
# nothing for a call that it seldom makes. An interruption changes nothing that the caller reads.
_SUPPORT = """
@zero = private constant i64 0

define internal {keeping} i64 @interrupt(ptr %frame, i64 %countdown, i32 %status, i32 %node)
    noinline nounwind memory(read, inaccessiblemem: readwrite) {{
  %renewed = call i64 inttoptr (i64 {interrupt} to ptr)
      (ptr %frame, i64 %countdown, i32 %status, i32 %node)
  ret i64 %renewed
}}

define internal {keeping} i1 @reserve(ptr %frame, i64 %count) noinline nounwind cold {{
  %done = call zeroext i1 inttoptr (i64 {reserve} to ptr)(ptr %frame, i64 %count)
  ret i1 %done
}}

; Whether the value is an integer, or else a truth value if those count, and then which.
define internal {{i64, i1}} @whole(i64 %bits, i1 %takes_truth) alwaysinline {{
entry:
  %small = add i64 %bits, {bias}
  %is_small = icmp uge i64 %bits, -{unit}
  br i1 %is_small, label %done, label %other
other:
  %truth = sub i64 %bits, 2
  %is_truth = icmp ult i64 %truth, 2
  %is_taken = and i1 %is_truth, %takes_truth
  %is_object = call i1 @is_object(i64 %bits)
  br i1 %is_object, label %object, label %done
object:
  %is_large = call i1 @is_large(i64 %bits)
  br i1 %is_large, label %unbox, label %done
unbox:
  %pointer = inttoptr i64 %bits to ptr
  %field = getelementptr i8, ptr %pointer, i64 {cells}
  %cells = load ptr, ptr %field
  %large = load i64, ptr %cells
  br label %done
done:
  %whole = phi i64 [%small, %entry], [%truth, %other], [0, %object], [%large, %unbox]
  %found = phi i1 [true, %entry], [%is_taken, %other], [false, %object], [true, %unbox]
  %half = insertvalue {{i64, i1}} poison, i64 %whole, 0
  %pair = insertvalue {{i64, i1}} %half, i1 %found, 1
  ret {{i64, i1}} %pair
}}

; Whether the value is no container.
define internal i1 @is_scalar(i64 %bits) alwaysinline {{
  %is_number = icmp uge i64 %bits, {unit}
  br i1 %is_number, label %other, label %rest, !prof !{{!"branch_weights", i32 1000, i32 1}}
rest:
  %is_object = call i1 @is_object(i64 %bits)
  call void @llvm.sideeffect()
  br i1 %is_object, label %object, label %other
object:
  %is_large = call i1 @is_large(i64 %bits)
  ret i1 %is_large
other:
  ret i1 true
}}

define internal i1 @is_object(i64 %bits) alwaysinline {{
  %past_truth = sub i64 %bits, 4
  %bound = sub i64 {unit}, 4
  %is_object = icmp ult i64 %past_truth, %bound
  ret i1 %is_object
}}

define internal i1 @is_large(i64 %object) alwaysinline {{
  %pointer = inttoptr i64 %object to ptr
  %field = getelementptr i8, ptr %pointer, i64 {type}
  %type = load i8, ptr %field
  %is_large = icmp eq i8 %type, {integer}
  ret i1 %is_large
}}
"""


def assembly_of(code: RegisterCode, cautious: bool) -> str:
    """It defines the functions `run` and `aside` of a NativeCode in `cpp/machine/native.hpp`."""
    optimize_loops(code)
    features = slot_set(code.features)
    aside = Function(code, code.asides, code.registers, features, 0, cautious)
    entry = {0: code.start}
    run = Function(code, entry, code.parameters, code.results, aside.inputs, cautious)
    support = _SUPPORT.format(
        keeping=KEEPING_REGISTERS,
        unit=1 << 48,
        bias=1 << 47,
        integer=_machine.TYPES.index("int"),
        **_machine.RUNTIME,
        **_machine.OBJECT_FIELDS,
    )
    functions = run.text("run"), aside.text("aside")
    # Keeping the registers for floats too makes each interruption slower.
    keeping = "preserve_allcc" if run.holds_floats else "preserve_mostcc"
    return "\n".join([support, *functions, *METADATA]).replace(KEEPING_REGISTERS, keeping)
