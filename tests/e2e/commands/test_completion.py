"""The completion scripts, in the shells that they are for."""

import os
import re
import shlex
from pathlib import Path

import pytest

from harness import execute, ingot, ingot_json, refused

BASH = """
source ./script
compopt() { compgen -f -- "${COMP_WORDS[-1]}"; }  # what readline does when told to
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_ingot ingot "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""

# zsh completes only in its line editor, so this types into a second zsh, which reports each match.
ZSH_SETUP = """
autoload -U compinit && compinit -C -d ./dump
source ./script
compadd() {
  local -a found
  if [[ ${@[1,(i)(-|--)]} != *-(O|A|D)\\ * ]]; then
    builtin compadd -O found "$@"
    print -rl -- $found >>matches
  fi
  builtin compadd "$@"
}
finish() { zle complete-word; print -rl -- >>matches; exit }
zle -N finish && bindkey '^I' finish
"""
ZSH = """
zmodload zsh/zpty
rm -f matches
zpty inner zsh -f -i
zpty -w inner 'source ./setup; print READY$?'
zpty -r inner seen '*READY0*'
zpty -w -n inner "$1"$'\\t'
while zpty -r inner seen; do :; done
cat matches
"""


def offered(shell, line):
    if shell == "bash":
        text = execute("bash", "-c", BASH, "bash", *line.split(" ")).stdout
    elif shell == "zsh":
        Path("setup").write_text(ZSH_SETUP)
        text = execute("zsh", "-fc", ZSH, "zsh", line).stdout
    else:
        command = f"source ./script; complete -C {shlex.quote(line)}"
        folders = {f"XDG_{kind}_HOME": str(Path("home").resolve()) for kind in ("CONFIG", "DATA", "CACHE")}
        text = execute("fish", "--no-config", "-c", command, env=os.environ | folders).stdout
    return {match.split("\t")[0] for match in text.splitlines() if match}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_subcommands_flags_choices_and_files(shell):
    script = ingot(f"completion {shell}").stdout
    assert ingot_json(f"completion {shell}") == {"script": script}
    Path("script").write_text(script)
    Path("model.onnx").touch()
    flags = set(re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", ingot("verify --help").stdout))

    assert offered(shell, "ingot comp") == {"compile", "completion"}
    assert offered(shell, "ingot verify --") == flags
    assert offered(shell, "ingot compile model.onnx --weights int") == {"int4", "int8"}
    assert offered(shell, "ingot run mod") == {"model.onnx"}
    assert offered(shell, "ingot run --threads mod") == set()


def test_another_shell_is_refused():
    refused("completion tcsh", "bash,zsh,fish", status=2)
