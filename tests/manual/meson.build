test_programs += {'manual': files('test_guides.c', '../network/isolated.c')}
