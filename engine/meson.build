dependencies += dependency('boost', version: '>=1.81', include_type: 'system')
cpp.has_header('dlpack/dlpack.h', required: true)

sources += files(
  'accumulate_grad.cpp',
  'anomaly.cpp',
  'backward.cpp',
  'batch.cpp',
  'checkpoint.cpp',
  'differentiable.cpp',
  'dlpack.cpp',
  'formula_node.cpp',
  'function.cpp',
  'function_context.cpp',
  'function_node.cpp',
  'function_trace.cpp',
  'fused.cpp',
  'generator.cpp',
  'gradcheck.cpp',
  'gradient_totals.cpp',
  'history.cpp',
  'hook_table.cpp',
  'in_place.cpp',
  'ivalue.cpp',
  'modes.cpp',
  'node_impl.cpp',
  'pass.cpp',
  'plan.cpp',
  'restride.cpp',
  'saved_tensor.cpp',
  'saved_tensors_hooks.cpp',
  'stepper.cpp',
  'swap.cpp',
  'tensor.cpp',
  'tensor_autograd.cpp',
  'tensor_impl.cpp',
)

subdir('ops')
