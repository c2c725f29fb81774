"""Print docs/reference.md, from the docstrings. It reads the source and imports none of it."""

import ast
from collections.abc import Iterator
from pathlib import Path

import griffe

SUBMODULES = ["image", "torch", "tfds", "arrow", "spark", "proto"]
SOURCE = Path(__file__).parents[2] / "python"
OPENING = """\
<!-- Generated: python docs/tools/reference.py > docs/reference.md -->

# Reference

Every public name, in alphabetical order within its module. In shapes, `B` is the batch size.
`tfrio.compat` has TensorFlow's names, which [Migrating](migrating.md) lists."""
STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def default_of(parameter: griffe.Parameter, package: griffe.Module) -> str:
    """Spell a default, with the value in place of a private constant's name."""
    default = parameter.default
    if isinstance(default, griffe.ExprName) and default.name.isupper():
        default = package.modules_collection[default.canonical_path].value
    return str(default)


def signature(item: griffe.Class | griffe.Function) -> str:
    parts = []
    for parameter in item.parameters:
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind in STARS:
            parts.append(STARS[parameter.kind] + parameter.name)
            continue
        is_keyword = parameter.kind is griffe.ParameterKind.keyword_only
        if is_keyword and not any(part.startswith("*") for part in parts):
            parts.append("*")
        default = "" if parameter.default is None else f"={default_of(parameter, item.package)}"
        parts.append(parameter.name + default)
    result = f" -> {item.returns}" if item.is_function and item.returns else ""
    return f"({', '.join(parts)}){result}"


def paragraphs(item: griffe.Object) -> Iterator[str]:
    if not item.docstring:
        return
    for section in item.docstring.parse("google", warnings=False, returns_multiple_items=False):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters" | "attributes":
                yield "\n".join(f"- `{row.name}`: {one_line(row)}" for row in section.value)
            case "returns" | "yields":
                yield f"**{section.kind.value.title()}:** {one_line(section.value[0])}"
            case "raises" | "warns":
                yield f"**{section.kind.value.title()}:**"
                yield "\n".join(
                    f"- `{str(row.annotation).strip('()')}`: {one_line(row)}"
                    for row in section.value
                )
            case "examples":
                for kind, text in section.value:
                    yield text if kind.value == "text" else f"```pycon\n{text}\n```"
            case other:
                raise ValueError(f"{item.path} has a docstring section of the kind {other!r}")


def one_line(row: griffe.DocstringElement) -> str:
    return " ".join(row.description.split())


def describe(name: str, item: griffe.Object) -> Iterator[str]:
    """Yield the paragraphs on an object, and then on its public members that have a docstring."""
    if item.is_function or (item.is_class and item.parameters):
        yield f"**`{name}`**`{signature(item)}`"
    elif item.is_attribute:
        yield f"**`{name}`**"
    yield from paragraphs(item)
    if item.is_class:
        for key, member in sorted(item.all_members.items()):
            if member.docstring and (key.startswith("__") or not key.startswith("_")):
                yield from describe(f"{name}.{key}", member)


def public_names(module: griffe.Module) -> list[str]:
    """The package's own are the relative imports of `__init__.pyi`, as `lazy_loader` reads it."""
    if module.parent:
        return [str(name) for name in module.exports]
    stub = ast.parse((SOURCE / "tfrio" / "__init__.pyi").read_text())
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom) and node.module)
    return [alias.name for node in imports for alias in node.names]


def page() -> Iterator[str]:
    package = griffe.load("tfrio", search_paths=[SOURCE], allow_inspection=False)
    yield OPENING
    for path in ["tfrio", *(f"tfrio.{name}" for name in SUBMODULES)]:
        module = package.modules_collection[path]
        yield f"## {path}"
        yield from paragraphs(module)
        names = sorted(public_names(module), key=str.lower)
        if bare := [f"`{name}`" for name in names if not module[name].docstring]:
            yield f"Classes: {', '.join(bare)}."
        for name in names:
            if module[name].docstring:
                yield f"### {path}.{name}"
                yield from describe(name, module[name])


if __name__ == "__main__":
    print(*page(), sep="\n\n")
