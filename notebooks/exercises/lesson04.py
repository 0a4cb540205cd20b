"""Exercises of lesson 04."""

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from . import exercise, expect

SYSTEM = SystemMessage("Use the tools.")


def asks(*ids, name="get-sum", a=1):
    return AIMessage("", tool_calls=[{"name": name, "args": {"a": a, "b": 2}, "id": id} for id in ids])


def result(id):
    return ToolMessage(f"The result of {id}", tool_call_id=id)


def round_of(*ids, **options):
    return [asks(*ids, **options), *map(result, ids)]


def kinds(messages):
    return "[" + ", ".join(message.type for message in messages) + "]"


@exercise(
    "4.1",
    hint="""
    The answers to a reply's calls must come right after that reply, before any other kind of message.
    First collect the tool_call_id of every tool message. Then copy the list, and add what is missing as you go.
    """,
    solution="""
    def mend(messages):
        answered = {message.tool_call_id for message in messages if message.type == "tool"}
        mended = []
        for message in messages:
            mended.append(message)
            for call in getattr(message, "tool_calls", []):
                if call["id"] not in answered:
                    text = "Error: stopped before this call finished. It may have had an effect."
                    mended.append(ToolMessage(text, tool_call_id=call["id"]))
        return mended
    """,
    mistake="""
    def mend(messages):
        answered = {message.tool_call_id for message in messages if message.type == "tool"}
        asked = [call["id"] for message in messages for call in getattr(message, "tool_calls", [])]
        return messages + [ToolMessage("Error: stopped.", tool_call_id=id) for id in asked if id not in answered]
    """,
)
def check_mend(mend):
    query, next_query = HumanMessage("Add these"), HumanMessage("Never mind")
    for messages in (
        [SYSTEM, query, asks("a")],
        [SYSTEM, query, asks("a"), next_query],
        [SYSTEM, query, asks("a", "b", "c"), result("b"), next_query, asks("d")],
        [SYSTEM, query, *round_of("a"), AIMessage("3")],
    ):
        mended = mend(given := list(messages))
        expect(isinstance(mended, list), f"return a list of messages, not {mended!r}.")
        expect(given == messages, "return a new list, and leave the one that you were given as it is.")
        story = f"{kinds(messages)} became {kinds(mended)}"
        expect([each for each in mended if each in messages] == messages, f"{story}. Keep each message, in order.")
        expect(all(each in messages or each.type == "tool" for each in mended), f"{story}. Add only tool messages.")
        waiting = set()
        for message in [*mended, next_query]:
            if message.type == "tool":
                expect(message.tool_call_id in waiting, f"{story}, where a tool message answers no open call.")
                expect(message.text.strip(), "a tool message must not be empty. Tell the model what happened.")
                waiting.remove(message.tool_call_id)
            else:
                expect(not waiting, f"{story}, where a call has no answer right after the reply that asked for it.")
                waiting = {call["id"] for call in getattr(message, "tool_calls", [])}


@exercise(
    "4.2",
    hint="""
    Every call has a new id, so compare only names and arguments.
    Collect what each "ai" message asked for, and start again at each "human" message.
    """,
    solution="""
    def is_stuck(messages):
        asked = []
        for message in messages:
            if message.type == "human":
                asked = []
            elif message.type == "ai":
                asked.append([(call["name"], call["args"]) for call in message.tool_calls])
        return len(asked) >= 3 and asked[-1] == asked[-2] == asked[-3] != []
    """,
    mistake="""
    def is_stuck(messages):
        asked = [message.tool_calls for message in messages if message.type == "ai"]
        return len(asked) >= 3 and asked[-1] == asked[-2] == asked[-3]
    """,
)
def check_is_stuck(is_stuck):
    one, two, three = round_of("a"), round_of("b"), round_of("c")
    wider = [AIMessage("", tool_calls=asks("c").tool_calls + asks("d", a=9).tool_calls), result("c"), result("d")]
    cases = [
        ("the same call three times, each with its own id", True, one + two + three),
        ("another call, then the same one three times", True, round_of("z", a=9) + one + two + three),
        ("the same two calls three times", True, round_of("a", "b") + round_of("c", "d") + round_of("e", "f")),
        ("a query with no reply yet", False, []),
        ("the same call only twice", False, one + two),
        ("three equal calls in one reply", False, round_of("a", "b", "c")),
        ("one tool with changing arguments", False, one + round_of("b", a=3) + round_of("c", a=5)),
        ("two tools with the same arguments", False, one + round_of("b", name="multiply") + three),
        ("two equal calls, then that call and another in one reply", False, [*one, *two, *wider]),
        ("three equal calls, then a new one", False, one + two + three + round_of("d", a=9)),
        ("three equal calls, then an answer", False, [*one, *two, *three, AIMessage("3")]),
        ("two equal calls, a new query, and that call again", False, [*one, *two, HumanMessage("Again"), *three]),
    ]
    for story, wanted, rest in cases:
        given = is_stuck([SYSTEM, HumanMessage("What is 1 + 2?"), *rest])
        expect(given == wanted, f"for {story}, return {wanted}, not {given!r}.")


@exercise(
    "4.3",
    hint="""
    The safe places to cut are just before a "human" message. List their indexes, and take the earliest
    from which the rest fits beside the system message. If none does, take the last.
    """,
    solution="""
    def shorten(messages, size):
        starts = [index for index, message in enumerate(messages) if message.type == "human"]
        fitting = [index for index in starts if 1 + len(messages) - index <= size]
        cut = fitting[0] if fitting else starts[-1]
        return [messages[0], *messages[cut:]]
    """,
    mistake="""
    def shorten(messages, size):
        return [messages[0], *messages[1:][-(size - 1) :]]
    """,
)
def check_shorten(shorten):
    first = [HumanMessage("First"), *round_of("a"), AIMessage("One")]
    second = [HumanMessage("Second"), *round_of("b", "c"), AIMessage("Two")]
    third = [HumanMessage("Third"), *round_of("d")]
    everything = first + second + third
    sizes = {12: second + third, 9: second + third, 8: third, 4: third, 2: third, 13: everything, 50: everything}
    for size, kept in sizes.items():
        short, wanted = shorten([SYSTEM, *everything], size), [SYSTEM, *kept]
        expect(isinstance(short, list), f"return a list of messages, not {short!r}.")
        expect(short[:1] == [SYSTEM], f"with size {size}, the system message is gone.")
        expect(
            short == wanted,
            f"for queries of 4, 5 and 3 messages and size {size}, keep {kinds(wanted)}, not {kinds(short)}.",
        )
