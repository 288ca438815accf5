jdk = not_found
jboss = not_found
java_home = ''
bench_jar = []
have_jdk = false
if not sanitized and not meson.is_cross_build()
  java = find_program('java', required: peers)
  if java.found()
    settings = run_command(java, '-XshowSettings:properties', '-version', check: false).stderr()
    if settings.contains('java.home = ')
      java_home = settings.split('java.home = ')[1].split('\n')[0]
    endif
    jni_args = ['-isystem', java_home / 'include', '-isystem', java_home / 'include/linux']
    have_jdk = (
      find_program(java_home / 'bin/javac', version: '>=11', required: peers).found()
      and cc.has_header('jni.h', args: jni_args, required: peers)
    )
  endif
endif

if have_jdk
  java_sources = files('Harness.java', 'Programs.java')
  library_jars = '' # each after a colon, to end a class path

  # Never required, so that -Dpeers=enabled still builds where only the JDK's executors are.
  jboss_jars = meson.get_external_property(
    'jboss_class_path',
    '/usr/share/java/jboss-threads.jar:/usr/share/java/jboss-logging.jar:/usr/share/java/wildfly-common.jar',
  )
  have_jboss = true
  foreach jar_file : jboss_jars.split(':')
    have_jboss = have_jboss and import('fs').is_absolute(jar_file) and import('fs').is_file(jar_file)
  endforeach
  jboss_version = ''
  if have_jboss
    jboss_banner = run_command(java, '-cp', jboss_jars, 'org.jboss.threads.Version', check: true)
    jboss_version = jboss_banner.stdout().split()[-1]
    java_sources += files('JbossPool.java')
    library_jars += ':' + jboss_jars
  endif

  configure_file(
    output: 'java_config.h',
    configuration: {
      'BUILD_JAVA_HOME': '"@0@"'.format(java_home),
      'INSTALLED_JAR': '"@0@"'.format(from_bindir['data'] / 'lfx-bench.jar'),
      'LIBRARY_JARS': '"@0@"'.format(library_jars),
      'JBOSS_VERSION': '"@0@"'.format(jboss_version),
    },
  )
  bench_jar = custom_target(
    input: java_sources,
    output: 'lfx-bench.jar',
    command: [find_program('build-jar.sh'), java_home, library_jars, '@PRIVATE_DIR@', '@OUTPUT@', '@INPUT@'],
    install: true,
    install_dir: data_dir,
  )
  jni = declare_dependency(compile_args: jni_args, include_directories: '.')
  java_bridge = static_library('bridge', 'bridge.c', 'jvm.c', dependencies: [lfx_dep, jni], kwargs: bench_library)
  jdk = declare_dependency(dependencies: jni, link_with: java_bridge)
  if have_jboss
    jboss = jdk
  endif
endif

peer_files += {
  'java/jdk.c': [jdk, ['jdk_linked', 'jdk_array', 'jdk_handoff', 'jdk_forkjoin']],
  'java/jboss.c': [jboss, ['jboss']],
}
