core_sources += files('insn.c', 'aarch64/insn.c', 'x86_64/insn.c', 'x86_64/insn_switch.c',
  'x86_64/insn_zydis.c')
