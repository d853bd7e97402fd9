test_programs += {'insn': files('insn.c', 'instruction.c')}
