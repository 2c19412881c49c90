"""One view of the syntax trees of Python, JavaScript, TypeScript and Go. Where they differ, it is in these tables."""

from collections.abc import Iterator

from ast_grep_py import SgNode

LANGUAGES = {
    **dict.fromkeys([".py", ".pyw"], "python"),
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], "javascript"),
    **dict.fromkeys([".ts", ".mts", ".cts"], "typescript"),
    ".tsx": "tsx",
    ".go": "go",
}

#: Stands in a text for a part that is known only when the program runs.
HOLE = "\0"


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


CALLS = _kinds("call call_expression new_expression")
STRINGS = _kinds("string template_string interpreted_string_literal raw_string_literal")
INTERPOLATIONS = _kinds("interpolation template_substitution")
NAMES = _kinds("identifier shorthand_property_identifier shorthand_property_identifier_pattern")
MEMBERS = _kinds("attribute member_expression selector_expression")
SUBSCRIPTS = _kinds("subscript subscript_expression index_expression")
OPERATIONS = _kinds("binary_operator boolean_operator binary_expression")
CHOICES = _kinds("conditional_expression ternary_expression")
SEQUENCES = _kinds("list tuple array literal_value expression_list")
MAPPINGS = _kinds("dictionary object")
PAIRS = _kinds("pair keyword_argument keyed_element")
SPREADS = _kinds("list_splat dictionary_splat spread_element variadic_argument")
IMPORTS = _kinds("import_statement import_from_statement import_spec")
LOADERS = _kinds("require import __import__ importlib.import_module")
BLOCKS = _kinds("module program source_file block statement_block switch_case expression_case default_case")
LOOPS = _kinds("for_statement while_statement for_in_statement do_statement")
FUNCTIONS = _kinds(
    "function_definition lambda function_declaration function_expression arrow_function method_definition "
    "generator_function generator_function_declaration method_declaration func_literal"
)
TYPES = _kinds(
    "class_definition type_alias_statement type_alias_declaration interface_declaration enum_declaration type_spec"
)
_WRAPPERS = _kinds(
    "parenthesized_expression await await_expression as_expression satisfies_expression non_null_expression "
    "literal_element jsx_expression as_pattern_target"
)
#: What gives a variable a value: the fields of its target and of its value.
ASSIGNMENTS = {
    **dict.fromkeys(["assignment", "assignment_expression", "assignment_statement"], ("left", "right")),
    **dict.fromkeys(["augmented_assignment", "augmented_assignment_expression"], ("left", "right")),
    **dict.fromkeys(["short_var_declaration", "range_clause"], ("left", "right")),
    **dict.fromkeys(["for_statement", "for_in_clause", "for_in_statement"], ("left", "right")),
    **dict.fromkeys(["variable_declarator", "var_spec", "const_spec", "named_expression"], ("name", "value")),
}
DEFAULTS = {
    **dict.fromkeys(["default_parameter", "typed_default_parameter"], ("name", "value")),
    **dict.fromkeys(["assignment_pattern", "object_assignment_pattern"], ("left", "right")),
    "required_parameter": ("pattern", "value"),
}
#: Whatever puts a value beside a name.
SETTINGS = {
    **ASSIGNMENTS,
    **DEFAULTS,
    **dict.fromkeys(["pair", "keyed_element"], ("key", "value")),
    **dict.fromkeys(["keyword_argument", "public_field_definition"], ("name", "value")),
    "field_definition": ("property", "value"),
}


def inner(node: SgNode) -> list[SgNode]:
    return [child for child in node.named_children() if child.kind() != "comment"]


def bare(node: SgNode) -> SgNode:
    """Take off brackets, `await` and casts."""
    while node.kind() in _WRAPPERS and (children := inner(node)):
        node = children[0]
    return (node.field("body") or node) if node.kind() == "composite_literal" else node


def text_of(node: SgNode | None) -> str:
    return node.text() if node else ""


def operator(node: SgNode) -> str:
    return text_of(node.field("operator") or node.field("operators"))


def pieces(string: SgNode) -> Iterator[str | SgNode]:
    """Give a string's literal text, and the expressions put into it, in order."""
    for child in string.named_children():
        if child.kind() in INTERPOLATIONS:
            yield from inner(child)[:1]
        elif child.kind() not in ("string_start", "string_end"):
            yield child.text()


def literal(node: SgNode) -> str:
    return "".join(piece if isinstance(piece, str) else HOLE for piece in pieces(node))


def label(node: SgNode) -> str:
    """Give the last name in `name`, `a.name`, `a["name"]` or `"name"`."""
    node = bare(node)
    kind = node.kind()
    if kind in STRINGS:
        return literal(node)
    if kind in MEMBERS:
        return inner(node)[-1].text()
    if kind in SUBSCRIPTS:
        key = inner(node)[-1]
        return literal(key) if key.kind() in STRINGS else ""
    return node.text() if "identifier" in kind else ""


def sides(node: SgNode) -> list[tuple[SgNode, SgNode]]:
    """Pair each target of one of the `SETTINGS` with its value."""
    if node.kind() in ("as_pattern", "jsx_attribute"):
        children = inner(node)
        target, given = (children[-1], children[0]) if node.kind() == "as_pattern" else (children[0], children[-1])
        return [(bare(target), given)] if len(children) > 1 else []
    left, right = SETTINGS[node.kind()]
    value = node.field(right)
    if value is None:
        return []
    targets = [target for target in node.field_children(left) if target.is_named()]
    if len(targets) == 1 and targets[0].kind() in ("expression_list", "pattern_list"):
        targets = inner(targets[0])
    values = inner(value) if value.kind() == "expression_list" else [value]
    return list(zip(targets, values if len(values) == len(targets) else [value] * len(targets), strict=True))


def function_of(call: SgNode) -> SgNode:
    return bare(call.field("function") or call.field("constructor") or call)


def function_name(function: SgNode) -> str:
    parent = function.parent()
    declared = parent.field("name") if parent and parent.kind() == "variable_declarator" else None
    return text_of(function.field("name") or declared)


def receiver(call: SgNode) -> list[SgNode]:
    """Give the object whose method is called, if any."""
    function = function_of(call)
    return inner(function)[:1] if function.kind() in MEMBERS else []


def arguments(call: SgNode) -> list[SgNode]:
    given = call.field("arguments")
    if given is None:
        return []
    return inner(given) if given.kind() in ("arguments", "argument_list") else [given]


def positional(call: SgNode) -> list[SgNode]:
    return [each for each in arguments(call) if each.kind() not in ("keyword_argument", "dictionary_splat")]


def branches(choice: SgNode) -> list[SgNode]:
    """Give the two values of a conditional expression."""
    children = inner(choice)
    return children[::2] if choice.kind() == "conditional_expression" else children[1:]


def last_statement(block: SgNode) -> SgNode:
    while block.kind() in (*BLOCKS, "statement_list") and inner(block):
        block = inner(block)[-1]
    return block


def declared(pattern: SgNode) -> Iterator[SgNode]:
    """Give the names that a parameter or the target of an assignment binds."""
    kind = pattern.kind()
    if kind in NAMES:
        yield pattern
    elif kind in DEFAULTS or kind == "pair_pattern":
        yield from declared(pattern.field(DEFAULTS[kind][0] if kind in DEFAULTS else "value") or inner(pattern)[0])
    elif "pattern" in kind or "parameter" in kind:
        for child in inner(pattern):
            yield from declared(child)


def parameters(function: SgNode) -> list[SgNode]:
    """Give a function's parameters, without the object that a method is called on."""
    if single := function.field("parameter"):
        return [single]
    listed = function.field("parameters")
    return [each for each in inner(listed) if each.text() not in ("self", "cls")] if listed else []


def imported(node: SgNode) -> Iterator[tuple[str, str]]:
    """Give each name that an import binds, and the full name of what it stands for."""
    if path := node.field("path"):
        yield text_of(node.field("name")) or literal(path).rpartition("/")[2], literal(path)
    elif source := node.field("source"):
        module = literal(source).removeprefix("node:")
        for name in node.find_all(kind="identifier"):
            parent = name.parent()
            member = text_of(parent.field("name")) if parent else ""
            yield name.text(), f"{module}.{member}" if member not in ("", "default") else module
    elif node.kind() == "import_statement" and not node.field("name"):  # TypeScript's `import a = require("b")`.
        for clause in inner(node):
            yield inner(clause)[0].text(), label(inner(clause)[-1]).removeprefix("node:")
    else:
        package = text_of(node.field("module_name"))
        package += "." if package.strip(".") else ""
        for name in node.field_children("name"):
            if name.is_named():
                yield text_of(name.field("alias") or name), package + text_of(name.field("name") or name)
        if any(child.kind() == "wildcard_import" for child in inner(node)):
            yield "*", package
