core_sources += files('insn.c', 'aarch64/insn.c', 'x86_64/insn.c', 'x86_64/insn_scan.c',
  'x86_64/insn_switch.c', 'x86_64/insn_traced.c', 'x86_64/insn_zydis.c')

known_flow_source = files(host_arch / 'known_flow.S')
core_sources += known_flow_source
core_sources += files('x86_64/insn_i386.c')
core_sources += files('frames.c', 'aarch64/calculation.c')
core_sources += files('aarch32/branch.c', 'aarch64/waypoint.c')
core_sources += files('aarch64/fields.c', 'aarch64/instruction.c', 'x86_64/instruction.c')
core_sources += files('x86_64/i386/widening.c')

machine_64_sources = []
subdir(host_arch)
core_sources += files(host_arch / 'postmortem.c')
