"""Lesson 6: event streams, and searching a map within its limits."""

from . import exercise, expect

STREAMS = {
    "two events": ('event: message\ndata: {"id": 1}\n\nevent: message\ndata: {"id": 2}\n\n', [{"id": 1}, {"id": 2}]),
    "no space after the colon": ('data:{"id": 3}\n\n', [{"id": 3}]),
    "a message on two lines": ('data: {"id": 4,\ndata: "text": "data: 酒店"}\n\n', [{"id": 4, "text": "data: 酒店"}]),
    "\\r\\n line ends": ('data: {"id": 5}\r\n\r\ndata: {"id": 6}\r\n\r\n', [{"id": 5}, {"id": 6}]),
    "events with no data": (': ping\n\nid: 7\ndata:\n\ndata: {"id": 8}\n\n', [{"id": 8}]),
    "a last event that was cut off": ('data: {"id": 9}\n\ndata: {"id": 10,\n', [{"id": 9}]),
    "no blank line after its last event": ('data: {"id": 11}\n\ndata: {"id": 12}\n', [{"id": 11}]),
    "nothing in it": ("", []),
}


@exercise(
    "6.1",
    hint=r"""
        Replace "\r\n" with "\n", then split at "\n\n" to get the events.
        What is in the last piece when the stream is whole, and when it was cut off?
    """,
    solution=r"""
        def messages(text):
            found = []
            for event in text.replace("\r\n", "\n").split("\n\n")[:-1]:
                data = "\n".join(line.removeprefix("data:") for line in event.split("\n") if line.startswith("data:"))
                if data.strip():
                    found.append(json.loads(data))
            return found
    """,
    mistake=r"""
        def messages(text):
            return [json.loads(event.partition("data:")[2]) for event in text.split("\n\n") if "data:" in event]
    """,
)
def check_messages(messages):
    for what, (text, wanted) in STREAMS.items():
        try:
            got = messages(text)
        except ValueError as error:
            got = error
        expect(got == wanted, f"a stream with {what}, {text!r}, should give {wanted}, and yours gives {got!r}.")


@exercise(
    "6.2",
    hint="Double the radius each time, with min() to stay within 50,000. Stop once you have searched at 50,000.",
    solution="""
        async def enough(search, count):
            radius = 1000
            places = await search(radius)
            while len(places) < count and radius < 50_000:
                radius = min(radius * 2, 50_000)
                places = await search(radius)
            return places
    """,
    mistake="""
        async def enough(search, count):
            radius = 1000
            while radius <= 50_000:
                places = await search(radius)
                if len(places) >= count:
                    break
                radius *= 2
            return places
    """,
)
async def check_enough(enough):
    cases = [([200, 900], 2), ([300, 1500, 7000], 3), ([400, 49_000], 2), ([600, 45_000, 80_000], 3), ([], 1)]
    for distances, count in cases:
        await check_one_map(enough, distances, count)


async def check_one_map(enough, distances, count):
    story, radii = f"with hotels at {distances} metres and count={count},", []

    def within(radius):
        return [{"name": f"Hotel at {metres} m"} for metres in distances if metres <= radius]

    async def search(radius):
        expect(radii or radius == 1000, f"the first radius should be the number 1000, and yours is {radius!r}.")
        expect(not radii or len(within(radii[-1])) < count, f"{story} you had enough and searched again.")
        expect(radius <= 50_000, f"{story} you asked for a radius of {radius}, which the map refuses.")
        radii.append(radius)
        expect(len(radii) <= 8, f"{story} you made more than 8 searches: {radii}.")
        return within(radius)

    got = await enough(search, count)
    expect(radii and got == within(radii[-1]), f"{story} return the list from your last search, not {got!r}.")
    expect(
        len(got) >= count or radii[-1] == 50_000,
        f"{story} you stopped at {radii[-1]} m with only {len(got)}. The map allows up to 50,000 m.",
    )
