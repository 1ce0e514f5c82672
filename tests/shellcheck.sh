#!/bin/sh
# Checks every shell script in the repository, whatever its file name.
set -eu
{
  git ls-files --cached --others --exclude-standard '*.sh'
  git grep --untracked --line-number -I -E '^#!.*[/ ](ba)?sh$' | sed -n 's/:1:#!.*//p'
} | sort -u | xargs shellcheck
