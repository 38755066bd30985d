# Sets `result` to the architectures that cover every GPU from sm_75 to the newest that nvcc knows.
#
# Machine code also runs on the later GPUs of its major version, so the first of each is enough.
# The newest comes with PTX, which a driver compiles for GPUs that are newer still.
function(default_cuda_architectures result)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code
    OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  list(REMOVE_DUPLICATES known)
  list(SORT known COMPARE NATURAL)
  list(POP_BACK known newest)
  set(architectures "")
  set(last_major 0)
  foreach(architecture IN LISTS known)
    math(EXPR major "${architecture} / 10")
    if(architecture GREATER_EQUAL 75 AND major GREATER last_major)
      list(APPEND architectures ${architecture}-real)
      set(last_major ${major})
    endif()
  endforeach()
  set(${result} ${architectures} ${newest} PARENT_SCOPE)
endfunction()
