# Each program checks its own outcome.
foreach name : ['first_pool', 'futures', 'groups', 'backpressure', 'graceful_shutdown']
  program = executable(name, name + '.c', dependencies: lfx_dep)
  test('example-' + name, program, suite: 'examples', timeout: 60)
endforeach
