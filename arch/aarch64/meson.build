# What is built only where this is the host.
core_sources += files('host/host.c', 'probing/comparisons.c', 'probing/step.c')
core_sources += files('codegen/checks.c', 'codegen/emit.c', 'codegen/exclusives.c',
  'codegen/relocate.c', 'codegen/sequences.c')
has_labels = false
machine_sources = files('agent/compat.c', 'agent/emulate.c', 'agent/entry.S', 'agent/frames.c',
  'agent/machine.c', 'agent/operands.c', 'agent/vectors.c')
machine_c_args = ['-ffixed-x28', '-mno-outline-atomics', '-mbranch-protection=none']
