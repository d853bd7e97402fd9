core_sources += files('error.c', 'file.c', 'table.c', 'text.c', 'vec.c')
