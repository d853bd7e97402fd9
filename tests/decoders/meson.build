test_programs += {'decoders': files('decode_command.c', 'decoding.c', 'pipeline.c', 'pt_cases.c',
  'pt_damage.c', 'pt_machine.c', 'pt_random.c', 'pt_rare.c', 'pt_threads.c', 'pt_writer.c')}
