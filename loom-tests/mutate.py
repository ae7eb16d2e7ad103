#!/usr/bin/env python3
"""Shows that the models can fail: breaks a scratch copy of src/ in each way that mutations.toml
lists, and expects the named model to notice."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCRATCH = HERE.parent / "target" / "mutated"
MODEL_TIMEOUT_SECONDS = 600


@dataclass
class Mutation:
    name: str
    file: str
    old: str
    new: str
    model: str


def copy_workspace() -> None:
    # All but the build goes, or a module that has moved would be found twice.
    for old in SCRATCH.glob("*/"):
        if old.name != "target":
            shutil.rmtree(old)
    # With new times, or cargo would keep what the last run built.
    ignore = shutil.ignore_patterns("target", "corpus", ".*")
    shutil.copytree(HERE.parent, SCRATCH, ignore=ignore, copy_function=shutil.copy, dirs_exist_ok=True)


def build() -> str:
    command = ["cargo", "test", "-q", "-p", "loom-tests", "--no-run", "--message-format=json"]
    output = subprocess.run(command, cwd=SCRATCH, stdout=subprocess.PIPE, text=True, check=True).stdout
    return next(filter(None, (json.loads(line).get("executable") for line in output.splitlines())))


def failure_of(program: str, model: str) -> str | None:
    """The first line of the model's panic, or None if it passes."""
    result = subprocess.run(
        [program, "--exact", f"models::{model}", "--nocapture"],
        env=os.environ | {"RUST_BACKTRACE": "0"},
        capture_output=True,
        text=True,
        timeout=MODEL_TIMEOUT_SECONDS,
    )
    if "running 1 test" not in result.stdout:
        sys.exit(f"there is no model {model}; correct mutations.toml")
    if result.returncode == 0:
        return None
    return result.stderr.partition("panicked at")[2].partition("\n")[2].partition("\n")[0]


def failure_under(mutation: Mutation) -> str | None:
    path = SCRATCH / "src" / mutation.file
    source = path.read_text(encoding="utf-8")
    if source.count(mutation.old) != 1:
        sys.exit(f"{mutation.name}: its text is not exactly once in {mutation.file}; correct mutations.toml")
    path.write_text(source.replace(mutation.old, mutation.new), encoding="utf-8")
    failure = failure_of(build(), mutation.model)
    path.write_text(source, encoding="utf-8")
    return failure


def main() -> None:
    listed = tomllib.loads((HERE / "mutations.toml").read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the mutations to try; all by default")
    names = parser.parse_args().names or list(listed)
    if unknown := set(names) - set(listed):
        parser.error(f"not in mutations.toml: {', '.join(unknown)}")
    mutations = [Mutation(name, **listed[name]) for name in names]

    copy_workspace()
    program = build()
    for model in sorted({mutation.model for mutation in mutations}):
        if (failure := failure_of(program, model)) is not None:
            sys.exit(f"{model} fails with no mutation: {failure}")
    survivors = 0
    for mutation in mutations:
        failure = failure_under(mutation)
        survivors += failure is None
        verdict = "SURVIVED" if failure is None else f"caught ({failure:.70})"
        print(f"{mutation.name}: {mutation.model}: {verdict}", flush=True)
    print(f"{len(mutations) - survivors} of {len(mutations)} caught")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
