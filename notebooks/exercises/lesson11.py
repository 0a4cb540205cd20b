import tempfile
from contextlib import suppress
from pathlib import Path

from . import exercise, expect


@exercise(
    "11.1",
    hint="""
    Do not judge the text. Join it to the folder, let Path.resolve() work out where it really leads, and compare paths
    with is_relative_to(): as text, "trip-private" starts with "trip".
    """,
    solution="""
    def inside(folder, path):
        return (folder / path).resolve().is_relative_to(folder.resolve())
    """,
    mistake="""
    def inside(folder, path):
        return str((folder / path).resolve()).startswith(str(folder.resolve()))
    """,
)
def fence(inside):
    with tempfile.TemporaryDirectory() as name:
        above = Path(name).resolve()
        trip = above / "trip"
        (trip / "photos").mkdir(parents=True)
        (above / "private").mkdir()
        cases = [
            ("booking.txt", True, "is a plain name in the folder"),
            ("photos/new.jpg", True, "is in a subfolder"),
            ("../passport.txt", False, "climbs out"),
            ("photos/../../passport.txt", False, "goes down one level and then up two"),
            ("photos/../booking.txt", True, "goes down and comes back"),
            ("..notes.txt", True, "only has an odd name"),
            ("../trip-private/passport.txt", False, "is in a neighbour whose name begins like the folder's"),
            (trip / "booking.txt", True, "leads into the folder"),
            (above / "passport.txt", False, "leads outside"),
        ]
        with suppress(OSError):  # Windows lets few users make links
            (trip / "shortcut").symlink_to(above / "private", target_is_directory=True)
            cases.append(("shortcut/passport.txt", False, "goes through a link to another folder"))
        for path, allowed, why in cases:
            shown = "an absolute path that" if isinstance(path, Path) else f'"{path}", which'
            expect(bool(inside(trip, str(path))) == allowed, f"you {'refuse' if allowed else 'allow'} {shown} {why}.")


@exercise(
    "11.2",
    hint="""
    urllib.parse.urlsplit(url) gives .scheme and .hostname, which may be None. A subdomain ends with a dot and then the
    name. Browsers read a backslash as a slash and urlsplit does not, so refuse any URL that has one.
    """,
    solution=r"""
    from urllib.parse import urlsplit


    def may_open(url):
        parts = urlsplit(url)
        known = f".{parts.hostname}".endswith(".photos.example")
        return parts.scheme == "https" and known and "\\" not in url
    """,
    mistake="""
    def may_open(url):
        return url.startswith("https://photos.example") or ".photos.example/" in url
    """,
)
def way_out(may_open):
    for url, allowed, why in [
        ("https://photos.example/hotel/1.jpg", True, "that is the site itself"),
        ("https://cdn.photos.example/1.jpg?size=2", True, "that is a subdomain"),
        ("https://stranger.example/?from=photos.example", False, "the name is only in its query"),
        ("https://photos.example.stranger.example/", False, "that host belongs to stranger.example"),
        ("https://myphotos.example/", False, "that is another domain with the same ending"),
        ("https://photos.example@stranger.example/", False, "what comes before @ is a user name, not the host"),
        ("https://stranger.example/a.photos.example/", False, "the name is only in its path"),
        ("http://photos.example/1.jpg", False, "it is not https"),
        ("https://PHOTOS.example/1.jpg", True, "case does not matter in a host's name"),
        ("photos.example", False, "it has no scheme"),
        ("https://stranger.example\\.photos.example/", False, "a browser ends the host at the backslash"),
    ]:
        expect(bool(may_open(url)) == allowed, f"you {'refuse' if allowed else 'allow'} {url} although {why}.")
