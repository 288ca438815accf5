# The scenes call the machine directly, and so need no instrumentation.
test(
  'machine-timed',
  executable(
    'test_timed',
    'stage.c',
    'test_library.c',
    'test_lines.c',
    'test_profile.c',
    'test_threads.c',
    c_args: '-DVM_TIMED',
    include_directories: public_include,
    dependencies: [machine_deps['timed'], cmocka],
    override_options: ['optimization=0'],
  ),
  suite: 'machine',
  timeout: 120,
)
