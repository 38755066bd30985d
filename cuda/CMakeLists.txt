add_library(cuda_kernels STATIC
  contrastive.cu kde.cu kde_gradient.cu kde_narrow.cu kde_sums.cu kde_tensor_cores.cu obstacles.cu)
target_include_directories(cuda_kernels PUBLIC . ../cpp)
# With the runtime linked statically, the module imports where no driver or toolkit is installed.
set_target_properties(cuda_kernels PROPERTIES
  CUDA_STANDARD 17
  CUDA_RUNTIME_LIBRARY Static
  CUDA_VISIBILITY_PRESET hidden)
# Without subnormals, exp2f is one instruction.
target_compile_options(cuda_kernels PRIVATE
  --ftz=true $<$<BOOL:${ALGOLEARN_WERROR}>:--Werror=all-warnings>)
