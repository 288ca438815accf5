#!/bin/sh
# Usage: build-jar.sh JAVA_HOME SOURCE SCRATCH_DIRECTORY JAR
set -eu
rm -rf "$3"
"$1/bin/javac" --release 11 -Xlint:all,-options -d "$3" "$2"
"$1/bin/jar" --create --file "$4" -C "$3" .
