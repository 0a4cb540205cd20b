"""Exercises of lesson 05."""

import asyncio
import inspect

from mcp import types

from . import exercise, expect


def text(words, **annotations):
    return types.TextContent(type="text", text=words, annotations=annotations or None)


def link(uri):
    return types.ResourceLink(type="resource_link", name="A page", uri=uri)


@exercise(
    "5.1",
    hint="""
    A part can name no audience in two ways: part.annotations is None, or it is there and its audience is None.
    Otherwise the audience is a list, which may hold both readers.
    """,
    solution="""
    def parts_for(result, reader):
        def audience(part):
            return (part.annotations and part.annotations.audience) or ["user", "assistant"]

        return [part for part in result.content if reader in audience(part)]
    """,
    mistake="""
    def parts_for(result, reader):
        return [part for part in result.content if part.annotations and reader in (part.annotations.audience or [])]
    """,
)
def check_parts_for(parts_for):
    both = ["user", "assistant"]
    cases = [
        (text("for the model", audience=["assistant"]), ["assistant"]),
        (text("for the person", audience=["user"]), ["user"]),
        (text("for both", audience=both), both),
        (text("with no annotations"), both),
        (text("with a priority but no audience", priority=0.5), both),
    ]
    for reader in both:
        given = parts_for(types.CallToolResult(content=[part for part, _ in cases]), reader)
        expect(isinstance(given, list), f"return a list of parts, not {given!r}.")
        for part, readers in cases:
            should = "should" if reader in readers else "should not"
            expect((part in given) == (reader in readers), f'"{reader}" {should} get a part {part.text}.')
        expect(given == [part for part, readers in cases if reader in readers], "keep each part once, in its order.")


@exercise(
    "5.2",
    hint="""
    Write an async function for one part, with the try and except inside it, so that one failure spoils nothing else.
    part.uri is a URL object: pass str(part.uri).
    """,
    solution="""
    import asyncio


    async def follow_links(result, read):
        async def one(part):
            if part.type != "resource_link":
                return part_text(part)
            try:
                return await read(str(part.uri))
            except Exception:
                return part_text(part)

        return await asyncio.gather(*map(one, result.content))
    """,
    mistake="""
    async def follow_links(result, read):
        try:
            return [await read(str(p.uri)) if p.type == "resource_link" else part_text(p) for p in result.content]
        except Exception:
            return [part_text(part) for part in result.content]
    """,
)
async def check_follow_links(follow_links):
    pages = {"hotels://one": "A quiet hotel", "hotels://two": "车站旁的酒店"}
    asked = []

    async def read(uri):
        asked.append(uri)
        if uri not in pages:
            raise LookupError(f"there is no resource {uri}")
        return pages[uri]

    one, two = pages
    for parts in ([text("Found:"), link(one), link(two)], [link(two), link("hotels://gone"), link(one), text("End")]):
        given = await asyncio.wait_for(follow_links(types.CallToolResult(content=parts), read), 5)
        expect(all(isinstance(uri, str) for uri in asked), "read takes a string, and part.uri is a URL object.")
        expect(isinstance(given, list) and len(given) == len(parts), f"return one string for each part, not {given!r}.")
        unawaited = [said for said in given if inspect.iscoroutine(said)]
        for coroutine in unawaited:
            coroutine.close()  # or Python adds a warning about it
        expect(not unawaited, "your list holds a coroutine, not a string. An `await` is missing.")
        for part, said in zip(parts, given, strict=True):
            if part.type == "text":
                expect(said == part.text, f"the text part {part.text!r} became {said!r}.")
            elif page := pages.get(str(part.uri)):
                expect(said == page, f"{part.uri} can be read and should become {page!r}, but you gave {given}.")
            else:
                expect(str(part.uri) in str(said), f"{part.uri} cannot be read, so keep its link, not {said!r}.")


@exercise(
    "5.3",
    hint="""
    schema["properties"] has every field that was asked for. schema.get("required", []) has those that must be there.
    Test with `in`: 0 and False are answers too.
    """,
    solution="""
    def answer_form(schema, profile):
        if any(name not in profile for name in schema.get("required", [])):
            return types.ElicitResult(action="decline")
        content = {name: profile[name] for name in schema["properties"] if name in profile}
        return types.ElicitResult(action="accept", content=content)
    """,
    mistake="""
    def answer_form(schema, profile):
        if any(name not in profile for name in schema["properties"]):
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content={name: profile[name] for name in schema["properties"]})
    """,
)
def check_answer_form(answer_form):
    profile = {"name": "Sample User 1", "nights": 2, "smoking": False, "passport": "X0000000"}
    kinds = {"nights": "integer", "smoking": "boolean"}
    cases = [
        (["nights"], ["nights"], {"nights": 2}),
        (["name", "floor"], ["name"], {"name": "Sample User 1"}),
        (["name", "floor"], ["name", "floor"], None),
        (["smoking"], ["smoking"], {"smoking": False}),
        (["nights"], [], {"nights": 2}),
    ]
    for fields, required, content in cases:
        schema = {"type": "object", "properties": {name: {"type": kinds.get(name, "string")} for name in fields}}
        reply = answer_form(schema | ({"required": required} if required else {}), dict(profile))
        expect(isinstance(reply, types.ElicitResult), f"return a types.ElicitResult, not {reply!r}.")
        form = f"with {list(profile)} in the profile, and a form that asks for {fields} and requires {required}"
        action = "accept" if content else "decline"
        expect(reply.action == action, f"{form}, you should {action}.")
        expect((reply.content or None) == content, f"{form}, send {content or 'nothing'}, not {reply.content}.")
