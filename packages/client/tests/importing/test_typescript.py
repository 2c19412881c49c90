from pathlib import Path

import pytest

from stalwart_agents.errors import CatalogueError
from stalwart_agents.values import exact
from stalwart_client.importing import catalogue_of, read_typescript

TYPES = r"""
enum Size { Small, Large = 5, Huge, Flag = 1 << 3 }
const enum Colour { Red = "r\u{65}d", Green = 'gr\x65en' }
const DAYS = ["mon", "tue"] as const;
const CODES = { ok: 200, gone: 410 } as const;
interface Base { id: string; note?: string }
interface Order extends Base { lines: Line[]; parent?: Order }
interface Line { sku: string }
interface Line { count: number }
interface Page<T, C = number> { items: T[]; cursor?: C }
type Json = string | number | Json[] | { [key: string]: Json };
type Id = string & { readonly __brand: unique symbol };
type Pay = { by: "card"; last4: string } | { by: "cash" };
interface Folder { first?: Archive }
interface Archive extends Folder { year: number }
namespace Shop.Inner {}
namespace Stock { export type Depot = "north" | "south" }
"""


def project(**files):
    for name, text in files.items():
        path = Path("project", name if "." in name else f"{name}.ts")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return read_typescript("project")


def accepts(source, **arguments):
    assert source.skipped == []
    return catalogue_of(source.tools).validator("f").is_valid(exact(arguments))


def taking(written, before=TYPES):
    return project(tools=f"{before}\n/** @read */ export function f(x: {written}, y?: string) {{}}")


@pytest.mark.parametrize(
    ("written", "good", "bad"),
    [
        ("string | null", ["a", None], [1]),
        ('"a" | "b" | -1.5 | true', ["b", -1.5, True], ["c", 1, False]),
        ("readonly (number | boolean)[]", [[1, True]], [["1"]]),
        ("Array<bigint>", [[1]], [[1.5]]),
        ("[string, number?, ...boolean[]]", [["a"], ["a", 1, True]], [[], ["a", 1, 2]]),
        ("[from: number, to: number]", [[1, 2]], [[1], [1, 2, 3]]),
        ("`ord.${string}`", ["ord.1"], ["ordx1"]),
        ("`INV-${number}`", ["INV-7", "INV--1.5"], ["INV-", "INV-x"]),
        ("`${Stock.Depot}/${boolean}.${bigint}`", ["north/true.7"], ["east/true.7", "north/no.7", "north/true.1.5"]),
        ("`${'a.b' | null}${Id}`", ["a.bx", "null"], ["axb"]),
        ("Exclude<boolean, false>", [True], [False]),
        ("Extract<boolean | 'n', true | string>", [True, "n"], [False]),
        ("Extract<boolean | 1, boolean>", [True, False], [1]),
        ("{ [K in keyof Base]: Base[K] }", [{"id": "a"}], [{"note": "a"}]),
        ("{ [K in keyof Base]-?: Base[K] }", [{"id": "a", "note": "b"}], [{"id": "a"}]),
        ("{ [K in keyof Base]+?: Base[K] }", [{}], [{"id": 1}]),
        ("Date", ["2025-01-31T10:00:00Z"], ["soon"]),
        ("Size", [0, 5, 6, 8], [1, "Small"]),
        ("Colour", ["red", "green"], ["Red"]),
        ("Colour.Red", ["red"], ["green"]),
        ("keyof typeof Colour", ["Red"], ["red"]),
        ("(typeof DAYS)[number]", ["tue"], ["sun"]),
        ("(typeof CODES)[keyof typeof CODES]", [410], ["ok"]),
        ("Stock.Depot", ["north"], ["east"]),
        ("Exclude<Stock.Depot | 1, 'north' | number>", ["south"], ["north", 1]),
        ("NonNullable<string | null>", ["a"], [None]),
        ("Id", ["a"], [1]),
        ("Order", [{"id": "1", "lines": [], "parent": {"id": "2", "lines": []}}], [{"lines": []}]),
        ("Order['lines']", [[{"sku": "a", "count": 1}]], [[{"sku": "a"}]]),
        ("Page<Size>", [{"items": [5], "cursor": 1}], [{"items": [1]}, {"items": [], "cursor": "a"}]),
        ("Partial<Omit<Order, 'lines'>>", [{}], [{"id": 1}]),
        ("Required<Pick<Order, 'note'>>", [{"note": "a"}], [{}]),
        ("Base & { n: number }", [{"id": "a", "n": 1}], [{"id": "a"}, {"n": 1}]),
        ("Record<string, number>", [{"a": 1}], [{"a": "1"}]),
        ("Record<Stock.Depot, number>", [{"north": 1, "south": 2}], [{"north": 1}]),
        ("{ [K in keyof Line]?: Line[K] }", [{}, {"count": 1}], [{"count": "1"}]),
        ("Json", [{"a": [1, {"b": "c"}]}], [{"a": [None]}]),
        ("Pay", [{"by": "cash"}, {"by": "card", "last4": "1"}], [{"by": "card"}]),
        ("Folder", [{"first": {"year": 1, "first": {"year": 2}}}], [{"first": {}}]),
        ("{ 'a-b': string | undefined; /** @minimum 1 @integer */ n: number }", [{"n": 1}], [{"n": 0}, {"n": 1.5}]),
    ],
)
def test_a_type_accepts_what_typescript_does(written, good, bad):
    source = taking(written)

    assert [accepts(source, x=value) for value in good + bad] == [True] * len(good) + [False] * len(bad)
    assert not accepts(source)


@pytest.mark.parametrize(
    ("before", "written", "reason"),
    [
        ("import { Card } from 'payments';", "Card", "`Card` is no interface, alias or enum"),
        ("import { Date } from './gone';", "Date", "`Date` is no interface"),
        ("const S = z.object({});", "z.infer<typeof S>", "only by running the project"),
        ("", "() => void", "JSON cannot hold a value for `x`"),
        ("type A = B; type B = A;", "A", "only a name for itself"),
        ("interface A extends A {}", "A", "by way of itself"),
        ("interface A<T> { next: A<[T, T]> }", "A<1>", "grow without end"),
        ("type A<T> = T extends string ? 1 : 2;", "A<1>", "cannot be read without running it"),
        ("enum E { A = next() }", "E", "`next()` cannot be read"),
        ("interface A { a: string, , b: @ }", "A", "syntax error"),
        ("", "string" + "[]" * 2000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_type_that_cannot_be_read_skips_only_its_function(before, written, reason):
    source = taking(written, f"/** @read */ export function g() {{}}\n{before}")

    assert [tool.name for tool in source.tools] == ["g"]
    assert (source.skipped[0].name, source.skipped[0].at.line) == ("f", 3)
    assert reason in source.skipped[0].reason


def test_types_are_followed_through_every_sort_of_import():
    files = {
        "tsconfig.json": '{ // Aliases.\n "compilerOptions": { "paths": { "@/*": ["./lib/*"], }, }, }',
        "lib/index.ts": "export * from './loop'; export * from './a.js'; export { B as Renamed } from './b';",
        "lib/loop.ts": "export * from '.'; export * as all from './b';",
        "lib/a.ts": "type B = 'a'; export type A = B;",
        "lib/b.d.ts": "export type B = 'b'; export default interface D { d: 1 }",
        "src/tools.ts": """import D from '@/b'; import { type A, Renamed as R, all } from '../lib';
            import * as n from '../lib/a';
            /** @read */ export function f(a: A, r: R, b: all.B, c: n.A, d: D) {}""",
    }
    source, good = project(**files), {"a": "a", "r": "b", "b": "b", "c": "a", "d": {"d": 1}}

    assert accepts(source, **good)
    assert not any(accepts(source, **good | {name: "z"}) for name in good)


def test_exported_tagged_functions_are_tools_with_their_words():
    tools = """\ufeff
/**
 * Find an order
 * by its number.
 * @param {string} id - Its number.
 * @param [limit=5] How many.
 * @read
 * @returns the order
 */
// eslint-disable-next-line
export async function deleteNothing(this: Shop, id: string, limit = 5, signal?: AbortSignal) {}
/** Charge. @write @undo {@link refund} */
export const charge = async ({ id, tip = 0 }: { /** Whose. */ id: string; tip?: number }) => {}, helper = () => {};
/** @read @write */
const giveBack = function (...ids: string[]) {};
/** @write @sendsOut */
export default function tell(text: string): void;
export { giveBack as refund };
/** Only `@read` tools count. @readonly */
export function untagged() {}
// /** @read */ export function old() {}
export function wipe() {}
""".replace("\n", "\r\n")
    copy = "/** @read */ export function theirs() {}"
    source = project(tools=tools, **{"node_modules/a/index.ts": copy, "tools.d.ts": copy, "tools.test.ts": copy})
    found = catalogue_of(source.tools).tools

    assert {name: tool.kind for name, tool in found.items()} == {
        "deleteNothing": "read",
        "charge": "write",
        "refund": "write",
        "tell": "sends_out",
    }
    assert (source.skipped, source.tools[0].at.line, source.tools[0].call) == ([], 11, None)
    assert (found["deleteNothing"].description, found["charge"].undo) == ("Find an order by its number.", "refund")
    assert found["deleteNothing"].schema["properties"] == {
        "id": {"type": "string", "description": "Its number."},
        "limit": {"type": "number", "default": 5, "description": "How many."},
    }
    assert found["charge"].schema["properties"] == {
        "id": {"type": "string", "description": "Whose."},
        "tip": {"type": "number", "default": 0},
    }
    assert [found[name].schema.get("required") for name in found] == [["id"], ["id"], None, ["text"]]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("/** @read */ function f() {}", "not exported"),
        ("// @read\nexport function f() {}", "only in a /** comment */"),
        ("export class A { /** @write */ f() {} }", "only in a /** comment */"),
        ("/** @read */ export const f = wrap(() => {});", "not a function"),
        ("/** @read */ export function f(id) {}", "`id` has no type"),
    ],
)
def test_no_tag_is_passed_over_in_silence(text, reason):
    (skipped,) = project(tools=text).skipped
    assert (reason in skipped.reason, skipped.at.line) == (True, 1)


@pytest.mark.parametrize("comment", ["Look it up. @read.", "@read - Look it up.", "@read @description Look it up."])
def test_a_description_is_found_wherever_it_is_written(comment):
    source = project(tools=f"/** {comment} */ export function f(rate = 1.5) {{}}")

    assert source.tools[0].definition["description"] == "Look it up."
    assert (accepts(source, rate=2), accepts(source, rate="2")) == (True, False)


def test_a_project_with_no_tags_is_an_error():
    with pytest.raises(CatalogueError, match="tag exported TypeScript functions"):
        project(tools="export function f() {}")


def test_long_unions_and_chains_of_types_are_read_and_doubling_ones_stay_small():
    assert accepts(taking(" | ".join(f"'v{n}'" for n in range(3000))), x="v2999")
    chain = "".join(f"interface T{n} {{ a?: T{n + 1}; b?: T{n + 1} }}\n" for n in range(1500)) + "type T1500 = 1"
    assert accepts(taking("T0", chain), x={"a": {"b": {}}})


@pytest.mark.parametrize(
    ("comment", "meant"),
    [
        ("@read @untrused", "untrusted"),
        ("@read @untrusted(true)", "untrusted"),
        ("@write @sends-out", "sendsOut"),
        ("@write @sendOut", "sendsOut"),
        ("@read @untrsuted", "untrusted"),
    ],
)
def test_a_misspelt_tag_that_would_leave_a_tool_less_guarded_skips_it(comment, meant):
    source = project(tools=f"/** {comment} */ export function f(x: string) {{}}")

    assert source.tools == []
    assert f"did you mean `@{meant}`?" in source.skipped[0].reason


def test_tags_of_other_meanings_are_let_be():
    tags = "@returns a\n * @throws b\n * @see c\n * @since 1\n * @trusted\n * @untested\n * @sendsOut\n * @Untrusted"
    source = project(tools=f"/** Tell `@sendOut` or me@undone.\n * @write\n * {tags} */ export function f() {{}}")

    assert source.tools[0].words == {"writes": True, "sends_out": True, "untrusted": True}


@pytest.mark.parametrize(
    ("above", "beside", "cure"),
    [("", "@max 3", "`@maximum 3`"), ("", "@maxLength(4)", "`@maxLength 3`"), ("@maximum 3", "", "move it")],
)
def test_a_limit_that_would_be_lost_skips_the_tool(above, beside, cure):
    source = project(tools=f"/** @write {above} */ export function f(x: {{ /** A count. {beside} */ n: number }}) {{}}")

    assert source.tools == []
    assert cure in source.skipped[0].reason
