"""The rules of plain style that ruff does not have.

`python -m tests.support.plain_style PATH...` lists the lines that break them.
"""

import ast
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Programs and libraries that stand for a team's code, and files as earlier releases stored them.
INPUTS = ("bench/script_corpus", "bench/keras_project", "tests/stored", "tests/probes/libraries")
# A summary that opens with one of these goes on from the name, and is no sentence of its own.
OPENS_A_FRAGMENT = {
    "as",
    "by",
    "for",
    "from",
    "in",
    "it",
    "its",
    "none",
    "of",
    "only",
    "since",
    "those",
    "with",
}
BOOLEAN_FUNCTIONS = {"all", "any", "bool", "isinstance"}


def own_files(*folders):
    paths = [path for folder in folders for path in ([folder] if folder.is_file() else folder.rglob("*.py"))]
    inputs = [ROOT / name for name in INPUTS]
    return sorted(path for path in paths if not any(map(path.resolve().is_relative_to, inputs)))


def complaints_about(code):
    """Return the line and the fault of each place where the code is not plain."""
    complaints = []
    for node in ast.walk(ast.parse(code)):
        for is_broken, complaint in RULES:
            if is_broken(node):
                complaints.append((getattr(node, "lineno", 1), complaint))
    return sorted(set(complaints))


def repeated_class_names(paths):
    """Return each class name that several of these files define, with those files."""
    files_by_name = defaultdict(list)
    for path in paths:
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                files_by_name[node.name].append(path)
    return {name: files for name, files in files_by_name.items() if len(files) > 1}


def _is_named_one(node):
    if isinstance(node, ast.Name):
        return node.id == "one" and isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.arg) and node.arg == "one"


def _assigns_a_pair(node):
    if not isinstance(node, ast.Assign) or not isinstance(node.value, ast.Tuple):
        return False
    target = node.targets[0]
    if not isinstance(target, ast.Tuple):
        return False
    is_a_swap = sorted(map(ast.unparse, target.elts)) == sorted(map(ast.unparse, node.value.elts))
    return not is_a_swap


def _is_boolean(node):
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    if isinstance(node, ast.BoolOp):
        return any(map(_is_boolean, node.values))
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in BOOLEAN_FUNCTIONS
    return isinstance(node, ast.Compare)


def _computes_with_a_boolean(node):
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult):
        return _is_boolean(node.left) or _is_boolean(node.right)
    return (
        isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub) and _is_boolean(node.value)
    )


def _nests_conditionals(node):
    if not isinstance(node, ast.IfExp):
        return False
    return any(isinstance(inner, ast.IfExp) for inner in ast.walk(node) if inner is not node)


def _has_a_fragment_as_docstring(node):
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        return False
    words = (ast.get_docstring(node) or "").split()
    return bool(words) and (words[0].lower() in OPENS_A_FRAGMENT or words[0].startswith("`"))


RULES = [
    (_is_named_one, "name this variable for what it holds"),
    (_assigns_a_pair, "give each assignment a line of its own"),
    (_computes_with_a_boolean, "use `if`, not arithmetic on a boolean"),
    (_nests_conditionals, "use `if` statements, not nested conditional expressions"),
    (_has_a_fragment_as_docstring, "open the docstring with what this is or does"),
]

if __name__ == "__main__":
    for path in own_files(*map(Path, sys.argv[1:])):
        for line, complaint in complaints_about(path.read_text()):
            print(f"{path}:{line}: {complaint}")
