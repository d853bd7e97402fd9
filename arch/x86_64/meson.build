# What is built only where this is the host.
core_sources += files('host/host.c', 'codegen/emit.c', 'codegen/relocate.c',
  'codegen/sequences.c', 'codegen/shadow.c')
core_sources += files('probing/comparisons.c', 'probing/constants.c', 'probing/patch.c',
  'probing/screen.c', 'probing/step.c')
has_codegen = true
machine_sources = files('agent/compat.c', 'agent/entry.S', 'agent/machine.c', 'agent/operands.c',
  'agent/vectors.c')
machine_c_args = ['-fcf-protection=none']
