test_programs += {'insn': files('insn.c')}
