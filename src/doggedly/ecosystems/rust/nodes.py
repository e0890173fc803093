"""Small questions about Rust's syntax trees."""

from bisect import bisect_left
from itertools import takewhile

from doggedly.ecosystems.common.tree import Node, dotted

_TEST_ATTRIBUTES = {"test", "rstest", "test_case", "quickcheck", "proptest", "bench", "wasm_bindgen_test"}
_SCOPES = ("mod_item", "impl_item", "trait_item", "function_item", "struct_item", "enum_item")
_HOLDERS = ("source_file", "declaration_list", "block", "field_declaration_list", "enum_variant_list")


def attributes(item: Node) -> list[Node]:
    """The `#[...]` before it, in order. The grammar makes them its siblings."""
    if item.parent.type not in _HOLDERS:
        return []
    siblings = item.parent.children
    place = bisect_left(siblings, item.start, key=lambda sibling: sibling.start)
    before = (siblings[n] for n in range(place - 1, -1, -1))
    return list(takewhile(lambda sibling: sibling.type == "attribute_item", before))[::-1]


def item_after(node: Node) -> Node:
    """What an attribute belongs to. Any other node stands for itself."""
    if node.type != "attribute_item":
        return node
    siblings = node.parent.children
    place = bisect_left(siblings, node.start, key=lambda sibling: sibling.start)
    after = (siblings[n] for n in range(place, len(siblings)))
    return next((sibling for sibling in after if sibling.type != "attribute_item"), node)


def attribute_name(attribute: Node) -> str:
    return dotted(attribute.first.first).rpartition(".")[2]


def is_test(item: Node) -> bool:
    return any(attribute_name(attribute) in _TEST_ATTRIBUTES for attribute in attributes(item))


def is_test_code(item: Node) -> bool:
    """Whether it is compiled only for tests."""
    if not item.named or item.type == "attribute_item":
        return False
    body = item if item.type == "source_file" else item["body"]
    if not body and item.parent.type not in _HOLDERS:  # most nodes can have no attribute
        return False
    inner = takewhile(lambda part: part.type == "inner_attribute_item", (c for c in body.children if c.named))
    return is_test(item) or any(map(_needs_test, [*attributes(item), *inner]))


def _needs_test(attribute: Node) -> bool:
    """`cfg(test)` or `cfg(all(test, ...))`."""
    condition = attribute.first["arguments"]
    if condition.first.text == "all":
        condition = condition.last
    return attribute_name(attribute) == "cfg" and any(
        part.text in ("test", "doctest") for part in condition.parts
    )


def mentions_test(condition: Node) -> bool:
    return any(word.text in ("test", "doctest") for word in condition.find("identifier"))


def own_name(item: Node) -> str:
    if item.type != "impl_item":
        return item["name"].text
    kind = item["type"]["type"] if item["type"].type == "generic_type" else item["type"]
    return " ".join((f"<{kind.text} as {item['trait'].text}>" if item["trait"] else kind.text).split())


def path_of(item: Node) -> str:
    """Within its file: `shop::Cart::total`, `<Cart as Display>::fmt`."""
    owners = [own_name(above) for above in item.ancestors() if above.type in _SCOPES]
    return "::".join([*reversed(owners), own_name(item)])
