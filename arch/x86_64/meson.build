# What is built only where this is the host.
core_sources += files('host/host.c', 'codegen/emit.c', 'codegen/relocate.c', 'codegen/sequences.c',
  'codegen/shadow.c')
machine_sources = files('agent/entry.S', 'agent/machine.c', 'agent/vectors.c')
machine_c_args = ['-fcf-protection=none']
