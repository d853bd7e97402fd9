# A program of its own, so that the guest's default suite need not build all the tests of runs.
test_programs += {'a64-soft': run_support + files('test_instructions.c')}
